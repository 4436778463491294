#include <utility>

#include <sideband/registry/batch.hpp>

namespace sideband::registry {

batch& batch::get(query wanted) {
    operations_.push_back({operation::kind::get, std::move(wanted)});
    return *this;
}

batch& batch::erase(query unwanted) {
    operations_.push_back({operation::kind::erase, std::move(unwanted)});
    return *this;
}

batch& batch::put(tokens container, std::string_view key, value given) {
    return write(operation::kind::put, std::move(container), key, std::move(given));
}

batch& batch::put_if_absent(tokens container, std::string_view key, value given) {
    return write(operation::kind::swap, std::move(container), key, std::move(given));
}

batch& batch::compare_and_swap(tokens container, std::string_view key,
                               std::optional<value> expected, value given) {
    write(operation::kind::swap, std::move(container), key, std::move(given));
    operations_.back().expected = std::move(expected);
    return *this;
}

batch& batch::add(tokens container, std::string_view key, value by) {
    return write(operation::kind::add, std::move(container), key, std::move(by));
}

batch& batch::subtract(tokens container, std::string_view key, value by) {
    return write(operation::kind::subtract, std::move(container), key, std::move(by));
}

batch& batch::multiply(tokens container, std::string_view key, value by) {
    return write(operation::kind::multiply, std::move(container), key, std::move(by));
}

batch& batch::divide(tokens container, std::string_view key, value by) {
    return write(operation::kind::divide, std::move(container), key, std::move(by));
}

batch& batch::write(operation::kind what, tokens container, std::string_view key, value operand) {
    operations_.push_back(
        {what, query::exactly(std::move(container)).keys(key), std::move(operand)});
    return *this;
}

}  // namespace sideband::registry
