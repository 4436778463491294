// Wire-up under Hydra: PMI-1 spoken directly, with none of MPICH's libraries to load. The protocol
// has one reply to each request, and no way to read several keys at once. Takes RANKS SIZE.
#include <cstring>

#include <unistd.h>

#include "plain.hpp"

namespace {

using bench::require;

class connection {
public:
    /// Sends a request, and waits for a reply that starts as `expected`.
    void ask(const char* expected, const char* request, auto... values) {
        int size = 0;
        if constexpr (sizeof...(values) == 0)
            size = std::snprintf(line_, sizeof line_, "%s", request);
        else
            size = std::snprintf(line_, sizeof line_, request, values...);
        require(write(socket_, line_, size) == size, request);

        std::size_t filled = 0;
        while (filled == 0 || line_[filled - 1] != '\n') {
            ssize_t got = read(socket_, line_ + filled, sizeof line_ - filled);
            require(got > 0, request);
            filled += got;
        }
        line_[filled - 1] = '\0';
        require(std::strncmp(line_, expected, std::strlen(expected)) == 0, line_);
    }

    /// A value in the last reply, valid until the next request.
    std::string_view field(const char* opening) const {
        const char* value = std::strstr(line_, opening);
        require(value != nullptr, line_);
        value += std::strlen(opening);
        return {value, std::strcspn(value, " ")};
    }

private:
    int socket_ = static_cast<int>(bench::number(std::getenv("PMI_FD")));
    char line_[2048];
};

}  // namespace

int main(int argc, char** argv) {
    require(argc == 3, "reading RANKS SIZE");
    const std::size_t ranks = bench::number(argv[1]);
    const std::size_t size = bench::number(argv[2]);
    const std::size_t rank = bench::number(std::getenv("PMI_RANK"));

    connection pmi;
    pmi.ask("cmd=response_to_init", "cmd=init pmi_version=1 pmi_subversion=1\n");
    pmi.ask("cmd=my_kvsname", "cmd=get_my_kvsname\n");
    char store[257]{};
    std::string_view name = pmi.field(" kvsname=");
    std::copy_n(name.data(), std::min(name.size(), sizeof store - 1), store);

    pmi.ask("cmd=put_result rc=0", "cmd=put kvsname=%s key=card%zu value=%.*s\n", store, rank,
            static_cast<int>(size), bench::card(rank, size).text().data());
    pmi.ask("cmd=barrier_out", "cmd=barrier_in\n");
    for (std::size_t other = 0; other < ranks; ++other) {
        pmi.ask("cmd=get_result rc=0", "cmd=get kvsname=%s key=card%zu\n", store, other);
        std::string_view value = pmi.field(" value=");
        bench::card(other, size).check(value.data(), value.size());
    }
    pmi.ask("cmd=finalize_ack", "cmd=finalize\n");
}
