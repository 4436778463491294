#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sideband/core/log.hpp>
#include <sideband/core/time.hpp>

namespace sideband {

/// Inclusive; {0, 0} lets the system choose.
struct port_range {
    std::uint16_t first = 0;
    std::uint16_t last = 0;
};

enum class transport_choice : std::uint8_t {
    automatic,  ///< Within a host, a Unix socket and then shared memory once the link is busy.
    shm,        ///< The same, but shared memory from the start.
    tcp,
    encrypted,  ///< TCP, and encrypted even on loopback.
};

enum class backend_choice : std::uint8_t {
    automatic,  ///< io_uring, or epoll where that is refused.
    io_uring,
    epoll,
};

/// How values of type `T` read and print. `parse` throws `invalid_argument`, saying what it wants.
/// \private
template <class T>
struct text_form {
    static T parse(std::string_view text);
    static std::string print(const T& value);
};

extern template struct text_form<bool>;
extern template struct text_form<int>;
extern template struct text_form<std::size_t>;  // A count of bytes, with units such as MiB.
extern template struct text_form<duration>;
extern template struct text_form<std::string>;
extern template struct text_form<std::vector<std::string>>;
extern template struct text_form<port_range>;
extern template struct text_form<transport_choice>;
extern template struct text_form<backend_choice>;
extern template struct text_form<log_levels>;

/// A setting of any type, as text.
class any_setting {
public:
    [[nodiscard]] std::string_view name() const noexcept { return name_; }
    [[nodiscard]] std::string_view help() const noexcept { return help_; }

    /// Such as `SIDEBAND_RECEIVE_BUDGET`.
    [[nodiscard]] std::string variable() const;

    /// False while it has its default.
    [[nodiscard]] bool is_set() const noexcept { return is_set_; }

    [[nodiscard]] virtual std::string text() const = 0;

    /// Throws `invalid_argument`, naming the setting, and changes nothing, if `text` is bad.
    virtual void parse(std::string_view text) = 0;

    /// Throws the error for a bad `value`.
    [[noreturn]] void refuse(std::string_view value, std::string_view reason) const;

protected:
    any_setting(std::vector<any_setting*>& index, std::string_view name, std::string_view help);
    any_setting& operator=(const any_setting&) = default;
    ~any_setting() = default;

    void mark_set() noexcept { is_set_ = true; }

private:
    std::string_view name_;
    std::string_view help_;
    bool is_set_ = false;
};

/// One setting, of a type that has a `text_form`: assign to it, and read it with `*`.
template <class T>
class setting final : public any_setting {
public:
    setting(std::vector<any_setting*>& index, std::string_view name, T initial,
            std::string_view help, std::optional<T> least = std::nullopt);
    setting(const setting&) = delete;
    setting& operator=(const setting&) = default;
    ~setting() = default;

    /// Throws `invalid_argument`, naming the setting, if `value` is too small.
    setting& operator=(T value);

    const T& operator*() const noexcept { return value_; }
    const T* operator->() const noexcept { return &value_; }

    [[nodiscard]] std::string text() const override;
    void parse(std::string_view text) override;

private:
    T value_;
    std::optional<T> least_;
};

}  // namespace sideband
