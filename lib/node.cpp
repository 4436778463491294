#include <cstdio>

#include <fmt/format.h>

#include <sideband/launcher.hpp>
#include <sideband/node.hpp>

#include "cr/image_agent.hpp"
#include "cr/image_plan.hpp"
#include "forwarding_layer.hpp"
#include "iof/remote_hub.hpp"
#include "launch/access.hpp"
#include "launch/membership.hpp"
#include "launch/placement.hpp"
#include "launch/rendezvous/adoption.hpp"
#include "oob/switchboard.hpp"
#include "registry/participant.hpp"

namespace sideband {
namespace {

/// A rank that has failed must not hold up the news for a reader that is slow.
constexpr duration patience_after_failure = std::chrono::seconds(2);

class rank_access final : public launch::access {
public:
    explicit rank_access(launch::membership& member)
        : member_(&member),
          hub_(member.rpc(), launch::head_name),
          streams_(member.rpc().carrier().loop(), hub_) {}

    oob::rpc& rpc() noexcept override { return member_->rpc(); }
    iof::client& streams() noexcept override { return streams_; }
    void on_created(launch::job_facts made) override { member_->relate(made); }

private:
    launch::membership* member_;
    iof::remote_hub hub_;
    iof::client streams_;
};

task<launch::admission> find_admission(io::loop& loop) {
    const std::vector<std::string> environment = loop.backend().environment();
    const auto place = launch::placement::from_environment(environment);
    if (const auto plan = cr::image_plan::read(place.image); !plan.snapshot.empty())
        plan.restore(loop, place.self.rank);
    if (!place.session.empty()) co_return launch::launched_admission(loop, place);
    const auto foreign = launch::foreign_rank::from_environment(environment);
    if (!foreign) co_return launch::admission(place.self, 1, secret::generate());
    co_return co_await launch::seek_admission(loop, *foreign);
}

void complain(std::string_view who, const char* what) noexcept {
    // Nothing more can be done if standard error fails too.
    static_cast<void>(std::fputs(fmt::format("sideband: {}{}\n", who, what).c_str(), stderr));
}

task<int> live(io::loop& loop, const rendezvous* way, const std::function<task<int>(node&)>& body) {
    const std::unique_ptr<node> self = co_await node::join(loop, way);
    const std::string who = fmt::format("rank {}: ", self->rank());
    std::optional<int> status;
    try {
        status = co_await body(*self);
    } catch (const cr::already_finished&) {
        status = 0;
    } catch (const std::exception& failure) {
        complain(who, failure.what());
    }
    // Before anyone hears that we have left, in case the job is then ended.
    static_cast<void>(std::fflush(stdout));
    const duration limit = status ? duration::max() : patience_after_failure;
    const result<> left = co_await as_result(with_timeout(self->leave(status != 0), limit));
    if (left || !status) co_return status.value_or(1);
    complain(who, left.error().what());
    co_return status == 0 ? 1 : *status;
}

}  // namespace

node::node(io::loop& loop, launch::admission& granted)
    : endpoint(loop, granted.self, granted.key, granted.addresses, {.job_size = granted.size}),
      has_launcher_(granted.daemon && !granted.is_adopted),
      own_head_(std::move(granted.own_head)) {}

node::~node() = default;

task<std::unique_ptr<node>> node::join(io::loop& loop, const rendezvous* way) {
    std::optional<launch::admission> granted;
    if (way != nullptr) {
        granted = launch::seek_admission(loop, *way);
    } else {
        granted = co_await find_admission(loop);
    }
    std::unique_ptr<node> self(new node(loop, *granted));
    if (!granted->daemon) co_return self;
    self->membership_ = std::make_unique<launch::membership>(*self, *granted->daemon);
    oob::switchboard::of(*self).on_severed([&over = self->membership_->rpc()](int rank) {
        over.notify(launch::head_name, cr::severed_notice{rank});
    });
    if (granted->vigil) self->membership_->rely_on(std::move(granted->vigil));
    co_await self->membership_->join();
    if (granted->is_adopted) loop.set_crowded(granted->is_crowded);
    if (granted->makes_images) {
        auto agent =
            std::make_unique<cr::image_agent>(*self->membership_, self->participant(),
                                              std::make_unique<forwarding_layer>(self->launcher_));
        co_await agent->enrol();
        self->cr_ = std::move(agent);
    }
    co_return self;
}

std::optional<name> node::parent() const noexcept {
    return membership_ ? membership_->parent() : std::nullopt;
}

registry::participant& node::participant() {
    if (!participant_) {
        participant_ = membership_
                           ? std::make_unique<registry::participant>(
                                 registry::server_link{&membership_->rpc(), launch::head_name},
                                 membership_->daemon(), membership_->shared_directory())
                           : registry::make_lone_participant(*this);
    }
    return *participant_;
}

launcher& node::launcher() {
    if (!has_launcher_) {
        throw error(errc::not_supported,
                    fmt::format("this needs {}: start the program with `sideband run`",
                                membership_ ? "Sideband's own launcher" : "a head"));
    }
    if (!launcher_)
        launcher_ =
            std::make_unique<sideband::launcher>(std::make_unique<rank_access>(*membership_));
    return *launcher_;
}

iof::client& node::iof() { return launcher().iof(); }

task<> node::leave(bool failing) {
    if (cr_) co_await cr_->leave();
    if (participant_) participant_->modex.commit();
    if (failing && membership_) co_await membership_->plead();
    result<> flushed;
    if (launcher_ && iof().has_routes()) flushed = co_await as_result(iof().flush());
    const result<> closed = co_await as_result(close());
    if (own_head_) co_await own_head_->wait();
    closed.throw_if_failed();
    flushed.throw_if_failed();
}

int detail::run_node(const settings& chosen, const rendezvous* way,
                     const std::function<task<int>(node&)>& body) noexcept {
    try {
        io::loop loop(chosen);
        return loop.run(live(loop, way, body));
    } catch (const cr::already_finished&) {
        return 0;
    } catch (const std::exception& failure) {
        complain("", failure.what());
    } catch (...) {
        complain("", "an exception of an unknown type escaped");
    }
    return 1;
}

}  // namespace sideband
