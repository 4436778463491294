#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include <sideband/registry/batch.hpp>
#include <sideband/registry/trigger.hpp>

#include "interest_index.hpp"
#include "transaction.hpp"

namespace sideband::registry {

inline error segment_dropped() { return {errc::not_found, "the segment has been dropped"}; }

/// The registry's contents, triggers and observers. It does no I/O.
class store {
public:
    /// What an observer wants to be told.
    struct interest {
        std::optional<query> changes;
        bool wants_existing = false;
        std::optional<std::string> trigger_name;  ///< Its changes, if any, wait for this to fire.
    };

    /// Is told of changes until it is destroyed. It must not change the store while being told.
    class observer {
    public:
        observer(observer&&) = delete;

        /// `is_first` of those that one transaction has for it.
        virtual void on_event(const event& /*change*/, bool /*is_first*/) {}

        /// In place of the existing entries, if they are more than a reply may hold.
        virtual void on_refused(const error& /*cause*/) {}

        virtual void on_fired(std::uint64_t /*times*/) {}
        virtual void on_dropped() = 0;

    protected:
        observer() = default;
        ~observer();

    private:
        friend store;

        store* store_ = nullptr;
        std::string segment_;
        interest_index::id_type id_ = 0;
        interest wanted_;
        bool is_awake_ = false;
        std::uint64_t last_announcement_ = 0;
    };

    /// As they are in a snapshot.
    struct saved_trigger {
        std::string called;
        trigger condition;
        std::uint64_t fired = 0;
    };
    struct saved_segment {
        std::vector<entry> entries;
        std::vector<saved_trigger> triggers;
    };

    explicit store(std::size_t limit_bytes, std::size_t reply_bytes = max_bulk_bytes) noexcept
        : totals_{limit_bytes}, per_request_(allowance::for_request(reply_bytes)) {}
    store(store&&) = delete;
    ~store();

    /// All or nothing. Unless `is_lenient`, a swap that does not happen fails with `conflict`.
    std::vector<outcome> apply(const std::string& segment, const std::vector<operation>& operations,
                               name who, bool is_lenient = false);

    /// A put that no limit refuses, for the server's own entries, whose writers are not waiting to
    /// hear. Gives the entry with its version.
    entry publish(const std::string& segment, entry put);

    /// For the server's own use, with no limit.
    [[nodiscard]] std::vector<entry> select(const std::string& segment, const query& wanted) const;
    void erase(const std::string& segment, query unwanted, name who);

    [[nodiscard]] std::vector<tokens> list(const std::string& segment, const query& wanted) const;
    [[nodiscard]] std::vector<std::string> segments() const;

    /// `added` is told at once what it has asked for that is already so.
    void observe(observer& added, const std::string& segment, interest wanted);

    void define_trigger(const std::string& segment, const std::string& trigger_name,
                        const trigger& condition, name who);
    /// Throws what `define_trigger` would.
    void check_trigger(const std::string& segment, const std::string& trigger_name,
                       const trigger& condition) const;
    void remove_trigger(const std::string& segment, const std::string& trigger_name);

    void drop(const std::string& segment, name who);

    /// Every segment that has an entry or a trigger.
    [[nodiscard]] std::vector<std::string> segments_in_use() const;
    [[nodiscard]] saved_segment save(const std::string& segment) const;

    /// Makes it as it was saved, in one change. Entries and triggers that were not saved stay,
    /// unless `writers` made them. Versions go on rising.
    void restore(const std::string& segment, saved_segment saved, name writers);

    [[nodiscard]] std::size_t bytes() const noexcept { return totals_.bytes; }
    [[nodiscard]] std::size_t observers_of(const std::string& segment) const;

private:
    using id_type = interest_index::id_type;

    struct trigger_state {
        std::optional<trigger> condition;
        name definer;
        id_type id = 0;
        bool holds = false;
        std::uint64_t fired = 0;
        std::set<id_type> listeners;
    };

    struct segment_state {
        entry_set entries;
        interest_index interests;  ///< Of observers and of triggers.
        std::map<id_type, observer*> observers;
        std::unordered_map<std::string, trigger_state> triggers;
        std::unordered_map<id_type, trigger_state*> triggers_by_id;
    };

    std::vector<outcome> transact(const std::string& segment,
                                  const std::vector<operation>& operations, name who,
                                  bool is_lenient, allowance given);
    /// Null if it is defined just so already.
    trigger_state* install(const std::string& segment, const std::string& trigger_name,
                           const trigger& condition, name who);
    void restore_trigger(const std::string& segment, const saved_trigger& saved, name writers);
    void announce(segment_state& in, const std::vector<event>& changes);
    void wake(segment_state& in, observer& sleeper) const;
    void evaluate(segment_state& in, trigger_state& state) const;
    void tell_listeners(segment_state& in, const trigger_state& state) const;
    void forget(observer& gone);
    void tidy(const std::string& segment,
              const std::optional<std::string>& trigger_name = std::nullopt);

    store_totals totals_;
    allowance per_request_;
    id_type last_id_ = 0;
    std::uint64_t announcements_ = 0;
    std::unordered_map<std::string, segment_state> segments_;
};

}  // namespace sideband::registry
