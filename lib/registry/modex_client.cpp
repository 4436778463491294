#include "modex_client.hpp"

#include <fmt/format.h>

#include "../core/checks.hpp"
#include "limits.hpp"

namespace sideband {
namespace {

error missing(name owner, std::string_view key, std::string_view death) {
    return {death.empty() ? errc::not_found : errc::peer_lost,
            fmt::format("peer {} {}, and has no more for its modex {}", owner,
                        death.empty() ? "has left" : death, key),
            owner};
}

std::size_t weight_in_modex(std::string_view key, std::size_t value_size) {
    return registry::entry_bookkeeping + key.size() + value_size;
}

}  // namespace

modex_key::modex_key(std::string_view kind, std::string_view component, int major_version,
                     int minor_version)
    : spelling_(fmt::format("component {:?} {:?} {}.{}", kind, component, major_version,
                            minor_version)) {}

task<shared_bytes> modex_watch::next() {
    while (!end_) {
        const registry::event change = co_await changes_.next();
        const registry::value& found = change.entry.value;
        if (change.entry.key == key_) co_return shared_bytes(buffer(found.raw()));
        end_ = missing(owner_, key_, found.as<std::string_view>());
    }
    throw error(*end_);
}

namespace registry {

modex_client::modex_client(server_link to) noexcept
    : link_(to), tasks_(self().loop(), duty::service) {}

void modex_client::publish(const modex_key& key, buffer bytes) {
    check_word(key.spelling(), "a key");
    check_value_size(bytes.size());
    std::size_t total = own_bytes_ + weight_in_modex(key.spelling(), bytes.size());
    if (const auto former = own_.find(key.spelling()); former != own_.end())
        total -= weight_in_modex(former->first, former->second.size());
    check_limit(total, max_modex_bytes, "one process's modex", "bytes");
    own_bytes_ = total;
    own_[key.spelling()] = shared_bytes(buffer(bytes.bytes()));
    unsent_.puts.push_back({key.spelling(), std::move(bytes)});
    // Another rank may be waiting for it, and we for that rank.
    self().loop().schedule(*this);
}

void modex_client::remember(const std::string& key, buffer bytes) {
    const std::size_t weight = weight_in_modex(key, bytes.size());
    if (own_.try_emplace(key, std::move(bytes)).second) own_bytes_ += weight;
}

void modex_client::commit() {
    if (!unsent_.puts.empty()) link_.rpc->notify(link_.server, std::exchange(unsent_, {}));
}

task<> modex_client::fence(collective_client& through) {
    commit();
    task<collective_client::tables> exchange =
        through.take_part({.kind = collective::fence}, &layers_);
    layers_ = co_await exchange;
}

std::optional<shared_bytes> modex_client::try_get(name owner, const modex_key& key) {
    if (!owner.is_single()) throw not_one_process(owner);
    if (owner == self().id()) {
        const auto found = own_.find(key.spelling());
        return found == own_.end() ? std::nullopt : std::optional(found->second);
    }
    std::optional<versioned> newest;
    if (const auto copy = mirrors_.find(owner.job); copy != mirrors_.end()) {
        const auto found = copy->second->values.find({owner.rank, key.spelling()});
        if (found != copy->second->values.end()) newest = found->second;
    }
    for (auto layer = layers_.rbegin(); owner.job == self().id().job && layer != layers_.rend();
         ++layer) {
        const auto row = layer->second.find(owner.rank, key.spelling());
        if (!row) continue;
        if (!newest || newest->version < row->version) return layer->second.value_of(*row);
        break;
    }
    return newest ? std::optional(newest->bytes) : std::nullopt;
}

task<shared_bytes> modex_client::get(name owner, modex_key key) {
    if (auto here = try_get(owner, key)) co_return std::move(*here);
    if (owner == self().id())
        throw error(errc::not_found,
                    fmt::format("this process has not put its modex {}", key.spelling()), owner);

    std::shared_ptr<mirror>& slot = mirrors_[owner.job];
    if (!slot || slot->failure) {
        tasks_.spawn(follow(owner.job, slot = std::make_shared<mirror>()));
        drop_old_mirrors();
    }
    for (const std::shared_ptr<mirror> copy = slot;;) {
        if (auto here = try_get(owner, key)) co_return std::move(*here);
        if (copy->failure) throw error(*copy->failure);
        if (copy->size != 0 && owner.rank >= copy->size)
            throw no_such_peer(errc::not_found, owner, copy->size);
        if (const auto gone = copy->departed.find(owner.rank); gone != copy->departed.end()) {
            throw missing(owner, key.spelling(), gone->second);
        }
        const result<> woken = co_await as_result(copy->changed[owner.rank].wait());
        if (!woken)
            throw cancellation(fmt::format("a wait for the modex {} of {}", key.spelling(), owner),
                               owner);
    }
}

/// Those of jobs that have gone, which nothing follows or waits on. A get can fetch one again for
/// as long as the head knows its job.
void modex_client::drop_old_mirrors() {
    constexpr std::size_t most_kept = 8;
    for (auto each = mirrors_.begin(); each != mirrors_.end() && mirrors_.size() > most_kept;) {
        const bool is_idle = each->first != self().id().job && each->second.use_count() == 1;
        each = is_idle ? mirrors_.erase(each) : std::next(each);
    }
}

task<> modex_client::follow(job_id job, std::shared_ptr<mirror> copy) {
    result<> ended = co_await as_result(copy_events(job, *copy));
    // A new subscription starts with the present values, which is all that a get needs.
    while (ended.code() == errc::overrun) ended = co_await as_result(copy_events(job, *copy));
    if (!ended) copy->failure = ended.error();
    for (auto& [rank, each] : copy->changed) each.notify_all();
}

/// Until every rank of the job has gone.
task<> modex_client::copy_events(job_id job, mirror& copy) {
    const name all{job, any_rank};
    registry::watch changes = co_await segment(link_, std::string(modex_segment))
                                  .watch(query::all_of(tokens_of(all)), from::existing);
    copy.size = co_await link_.rpc->call(link_.server, size_request{all});
    for (auto& [rank, each] : copy.changed) each.notify_all();
    while (std::ssize(copy.departed) < copy.size) {
        const event change = co_await changes.next();
        if (change.what == event::kind::erased) continue;
        const entry& put = change.entry;
        if (put.key == departure_key) {
            copy.departed[put.owner.rank] = put.value.as<std::string_view>();
        } else {
            copy.values[{put.owner.rank, put.key}] = {shared_bytes(buffer(put.value.raw())),
                                                      put.version};
        }
        if (const auto waited = copy.changed.find(put.owner.rank); waited != copy.changed.end())
            waited->second.notify_all();
    }
}

task<modex_watch> modex_client::watch(name owner, modex_key key) {
    if (!owner.is_single()) throw not_one_process(owner);
    commit();
    const query wanted = query::exactly(tokens_of(owner)).keys(key.spelling(), departure_key);
    registry::watch changes =
        co_await segment(link_, std::string(modex_segment)).watch(wanted, from::existing);
    co_await link_.rpc->call(link_.server, size_request{owner});
    co_return modex_watch(std::move(changes), owner, key.spelling());
}

task<std::vector<contact>> modex_client::contacts(name set) {
    return link_.rpc->call(link_.server, contacts_request{set});
}

}  // namespace registry
}  // namespace sideband
