#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include <pmix.h>
#include <pmix_server.h>

#include <sideband/io/address.hpp>

#include "../../io/shared_library.hpp"

/// The OpenPMIx library, which is loaded on first use. Its macros are of no use here, since in some
/// versions they call it directly.
namespace sideband::pmi::openpmix {

const io::shared_library& library();

#define SIDEBAND_PMIX(function) \
    openpmix::library().find<decltype(PMIx_##function)>("PMIx_" #function)

/// Throws "`attempt`: cause" unless it is a success.
void check(pmix_status_t outcome, std::string_view attempt);

/// Starts the server, which is one for the whole process and never stops, unless it runs already.
/// It blocks, and changes the environment meanwhile.
void start_server(const std::string& own_host, const std::string& directory);

/// Where the running server listens. `client` must be registered with it.
io::address server_address(const pmix_proc_t& client);

pmix_proc_t make_process(std::string_view job_namespace, pmix_rank_t rank);

/// An array of attributes, with all that it points to.
class attributes {
public:
    attributes() = default;
    attributes(attributes&&) = delete;

    void add_flag(std::string_view key) { add(key, PMIX_BOOL).flag = true; }
    void add_rank(std::string_view key, int rank) { add(key, PMIX_PROC_RANK).rank = rank; }
    void add_number(std::string_view key, int number) { add(key, PMIX_UINT32).uint32 = number; }

    void add_short(std::string_view key, int number) {
        add(key, PMIX_UINT16).uint16 = static_cast<std::uint16_t>(number);
    }

    void add_text(std::string_view key, std::string text) {
        add(key, PMIX_STRING).string = texts_.emplace_back(std::move(text)).data();
    }

    /// Makes one attribute of all those after the first `kept`.
    void nest(std::string_view key, std::size_t kept);

    [[nodiscard]] pmix_info_t* data() noexcept { return items_.data(); }
    [[nodiscard]] std::size_t size() const noexcept { return items_.size(); }

private:
    decltype(pmix_value_t::data)& add(std::string_view key, pmix_data_type_t type);

    std::vector<pmix_info_t> items_;
    std::deque<std::string> texts_;
    std::deque<std::vector<pmix_info_t>> nested_;
    std::deque<pmix_data_array_t> arrays_;
};

}  // namespace sideband::pmi::openpmix
