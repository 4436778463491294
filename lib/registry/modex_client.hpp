#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include <sideband/core/condition.hpp>
#include <sideband/core/scope.hpp>
#include <sideband/registry/modex.hpp>

#include "collective_client.hpp"

namespace sideband::registry {

/// A rank's side of the modex.
class modex_client final : public modex, runnable {
public:
    explicit modex_client(server_link to) noexcept;

    task<shared_bytes> get(name owner, modex_key key) override;
    std::optional<shared_bytes> try_get(name owner, const modex_key& key) override;
    task<modex_watch> watch(name owner, modex_key key) override;
    task<std::vector<contact>> contacts(name set) override;

    task<> fence(collective_client& through);

    /// Sends the puts that have not been sent.
    void commit();

    /// Learns of a put that the server has already, unless this process has made one of that key.
    void remember(const std::string& key, buffer bytes);

    /// With a server that knows none of its tables. They stay readable until the next fence.
    void start_over() noexcept {
        for (auto& [id, layer] : layers_) id = 0;
    }

private:
    struct versioned {
        shared_bytes bytes;
        std::uint64_t version = 0;
    };

    /// One job's modex, as its one subscription has brought it.
    struct mirror {
        int size = 0;  ///< 0 until it is known.
        std::map<std::pair<int, std::string>, versioned> values;
        std::map<int, std::string> departed;  ///< With the value of each one's `departure_key`.
        std::optional<error> failure;
        std::map<int, condition> changed;  ///< By the rank that is waited for.
    };

    void publish(const modex_key& key, buffer bytes) override;
    void run() noexcept override { commit(); }
    void drop_old_mirrors();
    task<> follow(job_id job, std::shared_ptr<mirror> copy);
    task<> copy_events(job_id job, mirror& copy);
    [[nodiscard]] endpoint& self() const noexcept { return link_.rpc->carrier(); }

    server_link link_;
    std::unordered_map<std::string, shared_bytes> own_;
    std::size_t own_bytes_ = 0;
    commit_request unsent_;
    collective_client::tables layers_;
    std::map<job_id, std::shared_ptr<mirror>> mirrors_;
    scope tasks_;
};

}  // namespace sideband::registry
