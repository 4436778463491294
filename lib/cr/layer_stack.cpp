#include "layer_stack.hpp"

#include <exception>

#include <sideband/io/timers.hpp>

namespace sideband::cr {
namespace {

/// Runs them all, and keeps the first failure.
task<> tell(const std::list<client::hook>& hooks, occasion outcome, duration limit,
            std::exception_ptr& first) {
    for (const client::hook& each : hooks) {
        try {
            co_await with_timeout(each(outcome), limit);
        } catch (...) {
            if (!first) first = std::current_exception();
        }
    }
}

}  // namespace

task<> layer_stack::prepare(place at) {
    for (const client::hook& each : hooks_at(at)) co_await each(occasion::prepare);
}

task<> layer_stack::quiesce(bool is_restart) {
    depth_ = depth::quiescing;
    if (!is_restart) co_await prepare(place::before_quiesce);
    for (std::size_t i = layers_.size(); i-- > 0;) {
        co_await layers_[i]->quiesce();
        quiesced_.push_back(layers_[i]);
    }
    if (is_restart) depth_ = depth::suspended;
}

task<> layer_stack::suspend() {
    depth_ = depth::suspended;
    return prepare(place::after_quiesce);
}

task<> layer_stack::resume(occasion outcome, duration limit) {
    const depth reached = std::exchange(depth_, depth::running);
    std::exception_ptr failure;
    if (reached == depth::suspended)
        co_await tell(hooks_at(place::before_resume), outcome, limit, failure);
    std::list<client::hook> layers;
    for (; !quiesced_.empty(); quiesced_.pop_back())
        layers.emplace_back([layer = quiesced_.back()](occasion as) { return layer->resume(as); });
    co_await tell(layers, outcome, limit, failure);
    if (reached != depth::running)
        co_await tell(hooks_at(place::after_resume), outcome, limit, failure);
    if (failure) std::rethrow_exception(failure);
}

}  // namespace sideband::cr
