#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sideband/core/task.hpp>
#include <sideband/core/time.hpp>
#include <sideband/oob/contact.hpp>
#include <sideband/oob/directory.hpp>
#include <sideband/oob/mailbox.hpp>
#include <sideband/oob/peer.hpp>
#include <sideband/oob/roster.hpp>

namespace sideband::oob {

/// The inside of an endpoint, as its operations and the services see it. What is virtual here is
/// connection management, which lib/oob/switchboard.hpp supplies.
class station {
public:
    station(station&&) = delete;
    virtual ~station();

    [[nodiscard]] oob::roster& roster() noexcept { return roster_; }
    [[nodiscard]] oob::mailbox& mailbox() noexcept { return mailbox_; }

    /// For those that are posted.
    [[nodiscard]] pool<outgoing>& sends() noexcept { return sends_; }
    [[nodiscard]] pool<posted_receive>& receives() noexcept { return receives_; }

    /// The peer that `message` should be given to; or null, having failed it.
    peer* route(name to, outgoing& message) {
        const shortcut& recent = shortcut_to(to);
        if (recent.via != nullptr && recent.to == to && message.size() <= max_message_size)
            [[likely]]
            return recent.via;
        return find_route(to, message);
    }

    void post(receive& wanted, bool would_suspend = false) {
        mailbox_.post(wanted, would_suspend);
        if (!wanted.ended() && wanted.on == channel::user) watch_departures(wanted.key.from.job);
    }

    /// Says that something now waits on processes of `job`, or of any. Until then, their deaths are
    /// not fetched.
    void watch_departures(job_id job) {
        if (std::exchange(last_watched_, job) == job) [[likely]]
            return;
        if (directory_ != nullptr) directory_->watch_departures(job);
    }

    /// `source` must outlive the station's last operation.
    void use_directory(directory& source) noexcept { directory_ = &source; }

    /// The directory's word that `who` has gone, and `how`, as in "was killed by signal 9". It
    /// takes effect once all that `who` sent has been read.
    virtual void notice_departure(name who, std::string_view how) = 0;

    /// The same for a whole job, of which the directory can say no more than `why`.
    void notice_job_gone(job_id job, const std::string& why);

    /// Lets go of what is known of a job that has gone. It is asked about anew if it is named
    /// again.
    virtual void forget_job(job_id job);

    /// Calls `visit(peer, message)` for each send that has not ended.
    virtual void for_each_send(const std::function<void(name, const outgoing&)>& visit) const = 0;

    /// The processes to which a message may have been sent, this one too.
    [[nodiscard]] virtual std::vector<name> correspondents() const = 0;

    /// As `endpoint` describes them.
    [[nodiscard]] virtual const sideband::contact& contact() const noexcept = 0;
    virtual void set_contact(const sideband::contact& peer) = 0;
    virtual task<duration> ping(sideband::contact peer) = 0;
    virtual task<> flush() = 0;
    virtual task<> close() = 0;
    [[nodiscard]] virtual std::size_t connections() const noexcept = 0;

protected:
    station(name self, int job_size, std::size_t budget_bytes) noexcept;

    /// A peer that has been routed to, while it can still be sent to.
    struct shortcut {
        name to;
        peer* via = nullptr;
    };

    shortcut& shortcut_to(name peer) noexcept {
        return shortcuts_[static_cast<std::size_t>(peer.rank) % shortcuts_.size()];
    }

    directory* directory_ = nullptr;
    std::array<shortcut, 128> shortcuts_{};

private:
    virtual peer* find_route(name to, outgoing& message) = 0;

    oob::roster roster_;
    oob::mailbox mailbox_;
    pool<outgoing> sends_;
    pool<posted_receive> receives_;
    job_id last_watched_ = runtime_job;
};

}  // namespace sideband::oob
