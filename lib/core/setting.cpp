#include <cctype>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include <sideband/core/error.hpp>
#include <sideband/core/setting.hpp>

namespace sideband {

any_setting::any_setting(std::vector<any_setting*>& index, std::string_view name,
                         std::string_view help)
    : name_(name), help_(help) {
    index.push_back(this);
}

std::string any_setting::variable() const {
    std::string spelled = "SIDEBAND_";
    for (const char letter : name_) spelled += static_cast<char>(std::toupper(letter));
    return spelled;
}

void any_setting::refuse(std::string_view value, std::string_view reason) const {
    throw error(errc::invalid_argument,
                fmt::format("bad value '{}' for {} ({}): {}", value, name_, variable(), reason));
}

template <class T>
setting<T>::setting(std::vector<any_setting*>& index, std::string_view name, T initial,
                    std::string_view help, std::optional<T> least)
    : any_setting(index, name, help), value_(std::move(initial)), least_(std::move(least)) {}

template <class T>
setting<T>& setting<T>::operator=(T value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, duration>) {
        if (const T least = least_.value_or(T{}); value < least)
            refuse(text_form<T>::print(value), "the least is " + text_form<T>::print(least));
    }
    value_ = std::move(value);
    mark_set();
    return *this;
}

template <class T>
std::string setting<T>::text() const {
    return text_form<T>::print(value_);
}

template <class T>
void setting<T>::parse(std::string_view text) {
    std::optional<T> parsed;
    try {
        parsed = text_form<T>::parse(text);
    } catch (const std::runtime_error& problem) {
        refuse(text, problem.what());
    }
    *this = std::move(*parsed);
}

template class setting<bool>;
template class setting<int>;
template class setting<std::size_t>;
template class setting<duration>;
template class setting<std::string>;
template class setting<std::vector<std::string>>;
template class setting<port_range>;
template class setting<transport_choice>;
template class setting<backend_choice>;
template class setting<log_levels>;

}  // namespace sideband
