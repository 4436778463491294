#include "upcalls.hpp"

#include <algorithm>
#include <cstdlib>
#include <span>

#include <sideband/core/text.hpp>
#include <sideband/io/timers.hpp>
#include <sideband/launch/session.hpp>

#include "../variables.hpp"
#include "inbox.hpp"

namespace sideband::pmi::openpmix {
namespace {

using directives = std::span<const pmix_info_t>;
using listings = std::vector<std::pair<std::string, listing>>;

std::string_view stem_of(const pmix_proc_t& process) {
    const std::string_view whole = std::data(process.nspace);
    return whole.substr(0, whole.find('@'));
}

/// Its job is 0, which there never is, if the namespace is not one of ours.
name name_of(const pmix_proc_t& process) {
    const std::string_view whole = std::data(process.nspace);
    return {detail::parse_number<job_id>(whole.substr(whole.find('@') + 1)).value_or(0),
            process.rank < max_job_size ? static_cast<int>(process.rank) : any_rank};
}

const pmix_value_t* find_directive(directives given, std::string_view key) {
    const auto found = std::ranges::find_if(
        given, [&](const pmix_info_t& each) { return std::data(each.key) == key; });
    return found == given.end() ? nullptr : &found->value;
}

std::vector<std::string> strings_in(char* const* list) {
    std::vector<std::string> strings;
    for (; list != nullptr && *list != nullptr; ++list) strings.emplace_back(*list);
    return strings;
}

template <class T>
pmix_status_t status_of(const result<T>& outcome) {
    if (outcome) return PMIX_SUCCESS;
    if (outcome.code() == errc::not_found) return PMIX_ERR_NOT_FOUND;
    if (outcome.code() == errc::conflict) return PMIX_ERR_DUPLICATE_KEY;
    return outcome.code() == errc::timed_out ? PMIX_ERR_TIMEOUT : PMIX_ERROR;
}

// Each `answer` awaits some work and gives its outcome to the library, in the form that it asked
// for.

template <class T>
task<> answer(task<T> work, pmix_op_cbfunc_t done, void* context) {
    const result<T> outcome = co_await as_result(std::move(work));
    if (done != nullptr) done(status_of(outcome), context);
}

task<> answer(task<std::string> work, pmix_modex_cbfunc_t done, void* context) {
    result<std::string> outcome = co_await as_result(std::move(work));
    auto* const kept = new std::string(outcome ? std::move(*outcome) : std::string());
    done(
        status_of(outcome), kept->empty() ? nullptr : kept->data(), kept->size(), context,
        [](void* bytes) { delete static_cast<std::string*>(bytes); }, kept);
}

task<> answer(task<pmix_proc_t> work, pmix_spawn_cbfunc_t done, void* context) {
    const result<pmix_proc_t> outcome = co_await as_result(std::move(work));
    pmix_proc_t child = outcome ? *outcome : pmix_proc_t{};
    done(outcome ? PMIX_SUCCESS : PMIX_ERR_JOB_FAILED_TO_LAUNCH, std::data(child.nspace), context);
}

task<> answer(const daemon_side& side, task<listings> work, pmix_lookup_cbfunc_t done,
              void* context) {
    result<listings> outcome = co_await as_result(std::move(work));
    if (!outcome) co_return done(status_of(outcome), nullptr, 0, context);
    std::vector<pmix_pdata_t> rows;
    for (auto& [key, entry] : *outcome) {
        pmix_pdata_t& row = rows.emplace_back();
        row.proc =
            make_process(namespace_of(side.namespace_stem, entry.owner.job), entry.owner.rank);
        key.copy(std::data(row.key), PMIX_MAX_KEYLEN);
        row.value.type = entry.is_text ? PMIX_STRING : PMIX_BYTE_OBJECT;
        if (entry.is_text) {
            row.value.data.string = entry.bytes.data();
        } else {
            row.value.data.bo = {entry.bytes.data(), entry.bytes.size()};
        }
    }
    done(PMIX_SUCCESS, rows.data(), rows.size(), context);
}

task<> refuse(pmix_op_cbfunc_t done, void* context) {
    co_return done(PMIX_ERR_NOT_SUPPORTED, context);
}

pmix_status_t post(const pmix_proc_t& about, std::function<task<>(const daemon_side&)> begin) {
    return inbox::post(stem_of(about), {name_of(about).job, std::move(begin)}) ? PMIX_SUCCESS
                                                                               : PMIX_ERR_NOT_FOUND;
}

// The work, on the daemon's loop.

task<> note_stage(head_client& head, name rank, bool has_finalized) {
    co_return head.report(rank, has_finalized);
}

/// Of a whole job, the library wants only to be told of it.
task<std::string> fetch_data(const daemon_side& side, name owner) {
    co_await side.server->admit(owner.job);
    if (owner.rank == any_rank) co_return "";
    co_return co_await side.head->rpc().call(launch::head_name, fetch_rank_data{owner});
}

task<> publish_all(head_client& head, listings entries) {
    for (const auto& [key, entry] : entries) co_await head.publish(key, entry);
}

task<listings> look_up_all(head_client& head, std::vector<std::string> keys, bool waits,
                           duration limit) {
    listings found;
    for (const std::string& key : keys) {
        result<listing> entry = co_await as_result(with_timeout(head.look_up(key, waits), limit));
        if (entry.code() != errc::not_found) found.emplace_back(key, std::move(*entry));
    }
    if (found.empty()) throw error(errc::not_found, "none of the names is published");
    co_return found;
}

task<> unpublish_all(head_client& head, std::vector<std::string> keys) {
    for (const std::string& key : keys) co_await head.unpublish(key);
}

task<pmix_proc_t> spawn_job(const daemon_side& side, name parent, std::vector<program> programs) {
    const job child = co_await side.head->create(parent, std::move(programs));
    co_await side.server->admit(child.id());
    co_await child.start();
    co_return make_process(namespace_of(side.namespace_stem, child.id()), 0);
}

// The upcalls.

template <bool HasFinalized>
pmix_status_t on_stage(const pmix_proc_t* client, void* /*object*/, pmix_op_cbfunc_t done,
                       void* context) {
    return post(*client, [=, rank = name_of(*client)](const daemon_side& side) {
        return answer(note_stage(*side.head, rank, HasFinalized), done, context);
    });
}

pmix_status_t on_abort(const pmix_proc_t* client, void* /*object*/, int code,
                       const char* /*message*/, pmix_proc_t* /*targets*/, std::size_t /*count*/,
                       pmix_op_cbfunc_t done, void* context) {
    return post(*client, [=, rank = name_of(*client)](const daemon_side& side) {
        return answer(side.head->abort(rank, code), done, context);
    });
}

template <class Callback>
pmix_status_t post_meeting(meeting::kind what, std::span<const pmix_proc_t> members,
                           std::string bytes, Callback done, void* context) {
    if (members.empty()) return PMIX_ERR_BAD_PARAM;
    meeting at{what};
    for (const pmix_proc_t& each : members) at.members.push_back(name_of(each));
    std::ranges::sort(at.members);
    return post(members[0], [=, bytes = std::move(bytes)](const daemon_side& side) mutable {
        return answer(side.head->meet(at, std::move(bytes)), done, context);
    });
}

pmix_status_t on_fence(const pmix_proc_t* members, std::size_t count, const pmix_info_t* /*info*/,
                       std::size_t /*info_count*/, char* data, std::size_t size,
                       pmix_modex_cbfunc_t done, void* context) {
    std::string bytes(data, data + size);
    std::free(data);  // It is ours, whatever the header of 4.2 says.
    return post_meeting(meeting::kind::fence, {members, count}, std::move(bytes), done, context);
}

template <meeting::kind What>
pmix_status_t on_connection(const pmix_proc_t* members, std::size_t count,
                            const pmix_info_t* /*info*/, std::size_t /*info_count*/,
                            pmix_op_cbfunc_t done, void* context) {
    return post_meeting(What, {members, count}, "", done, context);
}

pmix_status_t on_direct_modex(const pmix_proc_t* owner, const pmix_info_t* /*info*/,
                              std::size_t /*info_count*/, pmix_modex_cbfunc_t done, void* context) {
    return post(*owner, [=, who = name_of(*owner)](const daemon_side& side) {
        return answer(fetch_data(side, who), done, context);
    });
}

pmix_status_t on_publish(const pmix_proc_t* client, const pmix_info_t* info, std::size_t count,
                         pmix_op_cbfunc_t done, void* context) {
    const pmix_value_t* const lasts = find_directive({info, count}, PMIX_PERSISTENCE);
    const bool is_read_once = lasts != nullptr && lasts->data.persist == PMIX_PERSIST_FIRST_READ;
    listings entries;
    for (const pmix_info_t& each : directives(info, count)) {
        if (std::string_view(std::data(each.key)).starts_with("pmix.")) continue;
        listing entry{name_of(*client), "", each.value.type == PMIX_STRING, is_read_once};
        if (entry.is_text && each.value.data.string != nullptr) {
            entry.bytes = each.value.data.string;
        } else if (each.value.type == PMIX_BYTE_OBJECT) {
            entry.bytes.assign(each.value.data.bo.bytes, each.value.data.bo.size);
        } else {
            return PMIX_ERR_NOT_SUPPORTED;
        }
        entries.emplace_back(std::data(each.key), std::move(entry));
    }
    return post(*client, [=](const daemon_side& side) {
        return answer(publish_all(*side.head, entries), done, context);
    });
}

pmix_status_t on_lookup(const pmix_proc_t* client, char** keys, const pmix_info_t* info,
                        std::size_t count, pmix_lookup_cbfunc_t done, void* context) {
    const bool waits = find_directive({info, count}, PMIX_WAIT) != nullptr;
    const pmix_value_t* const seconds = find_directive({info, count}, PMIX_TIMEOUT);
    const duration limit = seconds != nullptr && seconds->data.integer > 0
                               ? std::chrono::seconds(seconds->data.integer)
                               : duration::max();
    return post(*client, [=, sought = strings_in(keys)](const daemon_side& side) {
        return answer(side, look_up_all(*side.head, sought, waits, limit), done, context);
    });
}

pmix_status_t on_unpublish(const pmix_proc_t* client, char** keys, const pmix_info_t* /*info*/,
                           std::size_t /*count*/, pmix_op_cbfunc_t done, void* context) {
    return post(*client, [=, unwanted = strings_in(keys)](const daemon_side& side) {
        return answer(unpublish_all(*side.head, unwanted), done, context);
    });
}

program program_from(const pmix_app_t& app) {
    program made(strings_in(app.argv));
    if (made.command.empty()) made.command.emplace_back();
    if (app.cmd != nullptr) made.command[0] = app.cmd;
    made.count = app.maxprocs;
    if (app.cwd != nullptr) made.directory = app.cwd;
    const pmix_value_t* const asked = find_directive({app.info, app.ninfo}, PMIX_WDIR);
    if (asked != nullptr && asked->type == PMIX_STRING) made.directory = asked->data.string;
    for (const std::string& each : strings_in(app.env)) {
        // Some clients pass all of their own environment.
        if (describes_a_launch(each) && !each.starts_with("OMPI_PARENT_PORT=")) continue;
        const std::size_t equals = each.find('=');
        made.set_variable(each.substr(0, equals), each.substr(equals + 1));
    }
    return made;
}

pmix_status_t on_spawn(const pmix_proc_t* client, const pmix_info_t* /*info*/,
                       std::size_t /*info_count*/, const pmix_app_t* apps, std::size_t count,
                       pmix_spawn_cbfunc_t done, void* context) {
    std::vector<program> programs;
    for (const pmix_app_t& each : std::span(apps, count)) programs.push_back(program_from(each));
    return post(*client, [=, parent = name_of(*client)](const daemon_side& side) {
        return answer(spawn_job(side, parent, programs), done, context);
    });
}

/// Refused, Open MPI 5 prints the message on the rank's own standard error, where it belongs.
void on_log(const pmix_proc_t* client, const pmix_info_t* /*data*/, std::size_t /*count*/,
            const pmix_info_t* /*info*/, std::size_t /*info_count*/, pmix_op_cbfunc_t done,
            void* context) {
    post(*client, [=](const daemon_side& /*side*/) { return refuse(done, context); });
}

}  // namespace

pmix_server_module_t upcall_table() {
    return {.client_connected = on_stage<false>,
            .client_finalized = on_stage<true>,
            .abort = on_abort,
            .fence_nb = on_fence,
            .direct_modex = on_direct_modex,
            .publish = on_publish,
            .lookup = on_lookup,
            .unpublish = on_unpublish,
            .spawn = on_spawn,
            .connect = on_connection<meeting::kind::connect>,
            .disconnect = on_connection<meeting::kind::disconnect>,
            .log = on_log,
            // The library removes the files that ranks register, but only if this exists.
            .job_control = [](auto...) -> pmix_status_t { return PMIX_ERR_NOT_SUPPORTED; }};
}

}  // namespace sideband::pmi::openpmix
