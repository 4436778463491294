#include "library.hpp"

#include <cstdlib>

#include <fmt/format.h>

#include <sideband/core/error.hpp>
#include <sideband/pmi/support.hpp>

#include "../../io/linux_calls.hpp"
#include "../variables.hpp"
#include "upcalls.hpp"

namespace sideband::pmi {

std::string pmix_version() { return SIDEBAND_PMIX(Get_version)(); }

namespace openpmix {
namespace {

/// One of the library's parameters, which it takes only from the environment, while this lives.
class scoped_parameter {
public:
    scoped_parameter(const char* variable, const char* value) noexcept
        : variable_(std::getenv(variable) == nullptr ? variable : nullptr) {
        if (variable_ != nullptr) ::setenv(variable_, value, 0);
    }
    scoped_parameter(scoped_parameter&&) = delete;
    ~scoped_parameter() {
        if (variable_ != nullptr) ::unsetenv(variable_);
    }

private:
    const char* variable_;  ///< Null if the user has set it.
};

}  // namespace

/// The one that we were built with need not be on the loader's path, nor still be there. It is
/// global, since its plug-ins expect to find its symbols there.
const io::shared_library& library() {
    static const io::shared_library loaded(
        "OpenPMIx", {SIDEBAND_PMIX_DIRECTORY "/libpmix.so.2", "libpmix.so.2"},
        RTLD_LAZY | RTLD_GLOBAL);
    return loaded;
}

void check(pmix_status_t outcome, std::string_view attempt) {
    if (outcome == PMIX_SUCCESS || outcome == PMIX_OPERATION_SUCCEEDED) return;
    throw error(errc::not_supported,
                fmt::format("{}: {}", attempt, SIDEBAND_PMIX(Error_string)(outcome)));
}

void start_server(const std::string& own_host, const std::string& directory) {
    static const pmix_status_t outcome = [&] {
        attributes given;
        given.add_text(PMIX_SERVER_NSPACE, server_namespace);
        given.add_rank(PMIX_SERVER_RANK, 0);
        given.add_text(PMIX_HOSTNAME, own_host);
        given.add_text(PMIX_SERVER_TMPDIR, directory);
        given.add_text(PMIX_SYSTEM_TMPDIR, directory);
        const scoped_parameter store("PMIX_MCA_gds", "hash");
        // That one would swallow the ranks' messages.
        const scoped_parameter log("PMIX_MCA_plog", "^stdfd");
        const io::all_signals_blocked in_its_threads;
        static pmix_server_module_t table = upcall_table();
        return SIDEBAND_PMIX(server_init)(&table, given.data(), given.size());
    }();
    check(outcome, "OpenPMIx cannot start");
}

io::address server_address(const pmix_proc_t& client) {
    char** variables = nullptr;
    check(SIDEBAND_PMIX(server_setup_fork)(&client, &variables), "OpenPMIx gives no address");
    std::string uri;
    for (char** each = variables; each != nullptr && *each != nullptr; ++each) {
        if (std::string_view(*each).starts_with("PMIX_SERVER_URI4=")) uri = *each;
        std::free(*each);
    }
    std::free(variables);
    return io::parse_address(uri.substr(uri.rfind('/') + 1));
}

pmix_proc_t make_process(std::string_view job_namespace, pmix_rank_t rank) {
    pmix_proc_t made{.rank = rank};
    job_namespace.copy(std::data(made.nspace), PMIX_MAX_NSLEN);
    return made;
}

decltype(pmix_value_t::data)& attributes::add(std::string_view key, pmix_data_type_t type) {
    pmix_info_t& added = items_.emplace_back();
    key.copy(std::data(added.key), PMIX_MAX_KEYLEN);
    added.value.type = type;
    return added.value.data;
}

void attributes::nest(std::string_view key, std::size_t kept) {
    std::vector<pmix_info_t>& inner =
        nested_.emplace_back(items_.begin() + static_cast<std::ptrdiff_t>(kept), items_.end());
    items_.resize(kept);
    add(key, PMIX_DATA_ARRAY).darray =
        &arrays_.emplace_back(pmix_data_array_t{PMIX_INFO, inner.size(), inner.data()});
}

}  // namespace openpmix
}  // namespace sideband::pmi
