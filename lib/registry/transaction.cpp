#include "transaction.hpp"

#include <cmath>
#include <limits>

#include <fmt/format.h>

namespace sideband::registry {
namespace {

using kind = operation::kind;

std::optional<std::int64_t> calculate(kind what, std::int64_t a, std::int64_t b) {
    std::int64_t made = 0;
    if (what == kind::divide) {
        return a == std::numeric_limits<std::int64_t>::min() && b == -1 ? std::nullopt
                                                                        : std::optional(a / b);
    }
    const bool overflows = what == kind::add        ? __builtin_add_overflow(a, b, &made)
                           : what == kind::subtract ? __builtin_sub_overflow(a, b, &made)
                                                    : __builtin_mul_overflow(a, b, &made);
    return overflows ? std::nullopt : std::optional(made);
}

std::optional<double> calculate(kind what, double a, double b) {
    const double made = what == kind::add        ? a + b
                        : what == kind::subtract ? a - b
                        : what == kind::multiply ? a * b
                                                 : a / b;
    return std::isfinite(made) ? std::optional(made) : std::nullopt;
}

template <class Number>
value calculate(kind what, const std::optional<entry>& present, Number operand) {
    const Number start = present ? present->value.as<Number>() : Number{};
    if (what == kind::divide && operand == Number{})
        throw error(errc::division_by_zero, "cannot divide by zero");
    if (const auto made = calculate(what, start, operand)) return *made;
    const char sign = "+-*/"[static_cast<int>(what) - static_cast<int>(kind::add)];
    throw error(errc::overflow, fmt::format("{} {} {} overflows", start, sign, operand));
}

value result_of(const operation& next, const std::optional<entry>& present) {
    if (next.what == kind::put || next.what == kind::swap) return next.operand;
    if (next.operand.type() == value::kind::real)
        return calculate(next.what, present, next.operand.as<double>());
    return calculate(next.what, present, next.operand.as<std::int64_t>());
}

}  // namespace

transaction::~transaction() {
    for (; !changes_.empty(); changes_.pop_back()) {
        const auto& [made, before] = changes_.back();
        replace(made.what == event::kind::erased ? std::nullopt : std::optional(made.entry),
                before ? &*before : nullptr);
    }
}

outcome transaction::apply(const operation& next) {
    check_query(next.target);
    if (next.what != kind::get && next.what != kind::erase) return write(next);
    quota unsent;
    std::vector<entry> found =
        entries_->select(next.target, left_.looks, next.what == kind::get ? left_.reply : unsent);
    const std::size_t count = found.size();
    if (next.what == kind::get) return {count, std::move(found)};
    for (entry& each : found) {
        change& erasure =
            changes_.emplace_back(change{{event::kind::erased, each}, std::move(each)});
        erasure.made.entry.owner = who_;
        erasure.made.entry.version = ++totals_->version;
        replace(erasure.before, nullptr);
    }
    return {count};
}

outcome transaction::write(const operation& next) {
    if (next.what > kind::divide || next.target.key_list().size() != 1) {
        throw error(errc::invalid_argument, "that is not an operation on one entry");
    }
    entry made{next.target.wanted(), next.target.key_list().front(), {}, who_};
    std::optional<entry> present = entries_->find(made.container, made.key);
    if (next.what == kind::swap &&
        (present ? next.expected != present->value : next.expected.has_value())) {
        if (present) left_.reply.spend(weight_of(*present));
        return present ? outcome{0, {std::move(*present)}} : outcome{};
    }
    made.value = result_of(next, present);
    // The modex can take the total past the limit, which must not stop counters and the like.
    if (const std::size_t freed = present ? weight_of(*present) : 0; weight_of(made) > freed) {
        check_limit(totals_->bytes + weight_of(made) - freed, totals_->limit_bytes,
                    "the registry (see registry_limit)", "bytes");
    }

    put(std::move(made), std::move(present));
    return next.what >= kind::add ? outcome{1, {changes_.back().made.entry}} : outcome{1};
}

void transaction::put(entry made, std::optional<entry> present) {
    made.version = ++totals_->version;
    replace(present, &made);
    changes_.push_back({{present ? event::kind::changed : event::kind::added, std::move(made)},
                        std::move(present)});
}

void transaction::replace(const std::optional<entry>& before, const entry* after) {
    if (before) totals_->bytes -= weight_of(*before);
    if (after == nullptr) return entries_->erase(*before);
    totals_->bytes += weight_of(*after);
    entries_->assign(*after);
}

std::vector<event> transaction::commit() {
    std::vector<event> events;
    events.reserve(changes_.size());
    for (change& each : std::exchange(changes_, {})) events.push_back(std::move(each.made));
    return events;
}

}  // namespace sideband::registry
