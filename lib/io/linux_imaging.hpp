#pragma once

#include <csignal>
#include <string>
#include <string_view>
#include <vector>

#include <sideband/io/imaging.hpp>

#include "linux_children.hpp"
#include "linux_network.hpp"

namespace sideband::io {

/// linux_criu.cpp, linux_twin.cpp and linux_stand_in.cpp each define a part.
class linux_imaging final : public imaging {
public:
    explicit linux_imaging(linux_network& sockets) noexcept : sockets_(&sockets) {}

    void check(const std::string& criu, const recall& stop) override;
    std::unique_ptr<twin> make_twin(const std::string& scratch_directory,
                                    const std::function<void()>& let_go) override;
    void stand_in(const std::string& criu, const std::string& folder) override;
    int outer_process_id() override;

private:
    linux_network* sockets_;
};

/// The file, beside CRIU's own, that gives the process id which an image must get back.
inline constexpr std::string_view image_id_file = "/process-id";

/// By which the first process of its namespace tells a restored twin to go on.
inline int wake_signal() noexcept { return SIGRTMAX; }

/// Runs CRIU, and gives what it printed. Throws `not_supported`: "`attempt`: its complaints".
std::string run_criu(std::vector<std::string> command, const std::string& attempt,
                     const recall& stop);

}  // namespace sideband::io
