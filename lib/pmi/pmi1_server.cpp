#include "pmi1_server.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sideband/io/retry.hpp>

#include "../io/linux_rights.hpp"

namespace sideband::pmi {
namespace {

constexpr std::string_view store_container = "pmi";

/// `details` are the fields of a success. A reason for failure must be one word.
std::string reply_to(std::string_view command, const result<std::string>& details) {
    if (details) return fmt::format("{}_result rc=0{}", command, *details);
    std::string why = std::string(details.error().what()).substr(0, 200);
    std::ranges::replace_if(
        why, [](unsigned char letter) { return letter <= ' ' || letter == '=' || letter == '\\'; },
        '_');
    return fmt::format("{}_result rc=-1 msg={}", command, why);
}

}  // namespace

pmi1_server::pmi1_server(head_client& head, const launch::job_share& share, std::string store_name)
    : head_(&head),
      job_(share.job),
      local_size_(share.local_size),
      store_name_(std::move(store_name)),
      clients_(head.loop()) {}

io::descriptor pmi1_server::connect(int rank) {
    io::backend& backend = head_->loop().backend();
    const auto [ours, theirs] = io::make_socket_pair();
    clients_.spawn(
        attend(rank, io::file(backend, {ours, io::file_handle::access::socket}, "PMI_FD")));
    return {backend, theirs};
}

task<> pmi1_server::attend(int rank, io::file link) {
    const result<> ended = co_await as_result(converse(rank, link));
    // Of a rank that has gone, its own end says more.
    if (ended || ended.code().category() == std::generic_category()) co_return;
    head_->fail({job_, rank},
                fmt::format("made a PMI request that failed: {}", ended.error().what()));
}

task<> pmi1_server::converse(int rank, io::file& link) {
    pmi1_parser parser;
    const auto read = [&] {
        std::array<char, 4096> piece;
        const io::status got = link.try_read(std::as_writable_bytes(std::span(piece)));
        parser.feed({piece.data(), got.value});
        return got;
    };
    for (;;) {
        const io::status got =
            co_await io::retry(link.number(), io::interest::read, read, io::first_try::next_turn);
        if (got.value == 0) co_return;
        while (const std::optional<pmi1_request> request = parser.next()) {
            std::string reply = co_await answer({job_, rank}, *request);
            if (reply.empty()) continue;
            reply = fmt::format("cmd={}\n", reply);
            co_await link.write_all(to_bytes(reply));
        }
    }
}

task<std::string> pmi1_server::answer(name rank, const pmi1_request& request) {
    const std::string& command = request.command;
    if (command == "init") {
        co_return fmt::format("response_to_init pmi_version=1 pmi_subversion=1 rc={}",
                              request.fields.number("pmi_version") == 1 ? 0 : -1);
    }
    if (command == "get_maxes")
        co_return "maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024";
    if (command == "get_my_kvsname") co_return "my_kvsname rc=0 kvsname=" + store_name_;
    if (command == "get_appnum") {
        co_await fetch_layout();
        co_return fmt::format("appnum rc=0 appnum={}", layout_->program_of(rank.rank));
    }
    if (command == "get_universe_size") {
        co_await fetch_layout();
        co_return fmt::format("universe_size rc=0 size={}", layout_->universe_size);
    }
    if (command == "barrier_in") {
        co_await barrier(rank);
        co_return "barrier_out rc=0";
    }
    if (command == "finalize") {
        bound_.erase(rank.rank);
        head_->report(rank, true);
        co_return "finalize_ack rc=0";
    }
    if (command == "abort") {
        const int code = request.fields.has("exitcode") ? request.fields.number("exitcode") : 1;
        co_await head_->abort(rank, code);
        co_return "";
    }

    // The client is told if one of these fails.
    std::optional<task<std::string>> work;
    if (command == "put" || command == "get") work.emplace(use_store(request));
    if (command == "publish_name" || command == "lookup_name" || command == "unpublish_name")
        work.emplace(use_names(rank, request));
    if (command == "spawn") work.emplace(spawn(rank, request));
    if (!work) {
        throw error(errc::protocol_violation,
                    fmt::format("there is no command {:?}", command.substr(0, 60)));
    }
    const result<std::string> details = co_await as_result(std::move(*work));
    co_return reply_to(command.substr(0, command.find('_')), details);
}

task<std::string> pmi1_server::use_store(const pmi1_request& request) {
    if (request.fields.text("kvsname") != store_name_)
        throw error(errc::not_found, "that is not this job's kvsname");
    const std::string& key = request.fields.text("key");
    if (request.command == "get") {
        const std::string value = co_await get(key);
        co_return " value=" + value;
    }
    task<> putting =
        head_->registry().job_segment(job_).put(store_container, key, request.fields.text("value"));
    co_await putting;
    if (copy_) copy_->erase(key);
    co_return "";
}

/// Each rank tends to read every other's keys, so the host fetches them all once.
task<std::string> pmi1_server::get(std::string key) {
    std::optional<std::string> found;
    const registry::segment store = head_->registry().job_segment(job_);
    if (!copy_) {
        const mutex::guard turn = co_await fetching_.lock();
        if (!copy_) {
            task<std::vector<registry::entry>> asking =
                store.get(registry::query::exactly(store_container));
            const std::vector<registry::entry> entries = co_await asking;
            copy_.emplace();
            for (const registry::entry& each : entries) (*copy_)[each.key] = to_string(each.value);
        }
    }
    if (key == "PMI_process_mapping") {
        co_await fetch_layout();
        found = process_mapping(layout_->node_of);
    } else if (const auto known = copy_->find(key); known != copy_->end()) {
        found = known->second;
    } else {
        const std::optional<registry::value> newer = co_await store.get(store_container, key);
        if (newer) found = to_string(*newer);
    }
    if (!found) throw error(errc::not_found, "key not found");
    co_return std::move(*found);
}

task<std::string> pmi1_server::use_names(name rank, const pmi1_request& request) {
    const std::string& service = request.fields.text("service");
    if (request.command == "lookup_name") {
        const listing found = co_await head_->look_up(service, false);
        co_return " port=" + found.bytes;
    }
    if (request.command == "publish_name") {
        const listing entry{rank, request.fields.text("port")};
        co_await head_->publish(service, entry);
    } else {
        co_await head_->unpublish(service);
    }
    co_return "";
}

task<std::string> pmi1_server::spawn(name rank, const pmi1_request& request) {
    std::vector<program> programs = request.programs;
    for (program& each : programs) each.set_variable("PMI_SPAWNED", "1");
    const job child = co_await head_->create(rank, std::move(programs));
    const registry::segment store = head_->registry().job_segment(child.id());
    for (const auto& [key, value] : request.preput) co_await store.put(store_container, key, value);
    co_await child.start();
    co_return "";
}

task<> pmi1_server::barrier(name rank) {
    if (bound_.insert(rank.rank).second) head_->report(rank, false);
    const std::uint64_t own = barriers_;
    if (++in_barrier_ == local_size_) {
        const meeting whole_job{meeting::kind::barrier, {{job_, any_rank}}};
        task<std::string> waiting = head_->meet(whole_job, "");
        co_await waiting;
        copy_.reset();
        in_barrier_ = 0;
        ++barriers_;
        released_.notify_all();
    }
    while (barriers_ == own) co_await released_.wait();
}

task<> pmi1_server::fetch_layout() {
    const mutex::guard turn = co_await fetching_.lock();
    if (!layout_) layout_ = co_await head_->layout_of(job_);
}

}  // namespace sideband::pmi
