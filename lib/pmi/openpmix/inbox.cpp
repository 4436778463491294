#include "inbox.hpp"

#include <map>
#include <mutex>

#include <sideband/io/retry.hpp>

namespace sideband::pmi::openpmix {
namespace {

struct inbox_table {
    std::mutex lock;  ///< Also for what waits in each.
    std::map<std::string, inbox*, std::less<>> by_stem;
};

/// Never destroyed, since the library's thread runs until the process has gone.
inbox_table& inboxes() {
    static auto* const only = new inbox_table;
    return *only;
}

}  // namespace

inbox::inbox(io::backend& backend, std::string namespace_stem)
    : inbox(backend, std::move(namespace_stem), backend.host().make_pipe(io::interest::read)) {}

inbox::inbox(io::backend& backend, std::string namespace_stem, std::array<int, 2> pipe)
    : host_(&backend.host()),
      stem_(std::move(namespace_stem)),
      bell_(backend, {pipe[0]}, "a pipe"),
      rope_(backend, pipe[1]) {
    const std::scoped_lock held(inboxes().lock);
    inboxes().by_stem[stem_] = this;
}

inbox::~inbox() {
    const std::scoped_lock held(inboxes().lock);
    inboxes().by_stem.erase(stem_);
}

bool inbox::post(std::string_view namespace_stem, posting work) {
    const std::scoped_lock held(inboxes().lock);
    const auto found = inboxes().by_stem.find(namespace_stem);
    if (found == inboxes().by_stem.end()) return false;
    inbox& to = *found->second;
    if (to.waiting_.empty()) to.host_->write({to.rope_.number()}, to_bytes("!"));
    to.waiting_.push_back(std::move(work));
    return true;
}

task<std::vector<posting>> inbox::next() {
    std::byte ring{};
    co_await io::retry(bell_.number(), io::interest::read,
                       [&] { return bell_.try_read({&ring, 1}); });
    const std::scoped_lock held(inboxes().lock);
    co_return std::exchange(waiting_, {});
}

}  // namespace sideband::pmi::openpmix
