// An MPI program that knows nothing of Sideband. Its first argument chooses what it does. Any MPI
// error is fatal, as by default.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

#include <mpi.h>
#include <unistd.h>

namespace {

using port_name = std::array<char, MPI_MAX_PORT_NAME>;

int rank_in(MPI_Comm group) {
    int rank = 0;
    MPI_Comm_rank(group, &rank);
    return rank;
}

int size_of(MPI_Comm group) {
    int size = 0;
    MPI_Comm_size(group, &size);
    return size;
}

int sum_of_ranks(MPI_Comm group) {
    int sum = rank_in(group);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, group);
    return sum;
}

void describe_world() {
    MPI_Comm host = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    int* program = nullptr;
    int is_set = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, static_cast<void*>(&program), &is_set);
    std::printf("rank %d of %d, %d here, program %d, sum %d\n", rank_in(MPI_COMM_WORLD),
                size_of(MPI_COMM_WORLD), size_of(host), is_set != 0 ? *program : -1,
                sum_of_ranks(MPI_COMM_WORLD));
    MPI_Comm_free(&host);
}

/// The last rank goes, and the others wait for it.
void desert(int code, bool aborts) {
    describe_world();
    static_cast<void>(std::fflush(stdout));
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank_in(MPI_COMM_WORLD) == size_of(MPI_COMM_WORLD) - 1) {
        if (aborts) MPI_Abort(MPI_COMM_WORLD, code);
        std::_Exit(code);
    }
    MPI_Recv(&code, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void use_names() {
    const bool is_owner = rank_in(MPI_COMM_WORLD) == 0;
    const auto look_up = [] {
        MPI_Barrier(MPI_COMM_WORLD);
        port_name port{};
        const bool is_found = MPI_Lookup_name("ocean", MPI_INFO_NULL, port.data()) == MPI_SUCCESS;
        MPI_Barrier(MPI_COMM_WORLD);
        return std::string(is_found ? port.data() : "nothing");
    };
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (is_owner) MPI_Publish_name("ocean", MPI_INFO_NULL, "port-7");
    const std::string before = look_up();
    if (is_owner) MPI_Unpublish_name("ocean", MPI_INFO_NULL, "port-7");
    std::printf("%s, then %s\n", before.c_str(), look_up().c_str());
}

void meet_relatives(MPI_Comm others, const char* role) {
    int sum = 1;
    int theirs = 0;
    MPI_Allreduce(&sum, &theirs, 1, MPI_INT, MPI_SUM, others);
    std::printf("%s %d met %d\n", role, rank_in(MPI_COMM_WORLD), theirs);
    MPI_Comm_disconnect(&others);
}

/// `command` ends in a null.
void spawn(char** command) {
    MPI_Comm children = MPI_COMM_NULL;
    MPI_Comm_spawn(command[0], command + 1, 3, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children,
                   MPI_ERRCODES_IGNORE);
    meet_relatives(children, "parent");
}

/// Two jobs meet at a port. The guest then goes, and the host tries to disconnect.
void meet_strangers(bool is_host) {
    port_name port{};
    MPI_Comm others = MPI_COMM_NULL;
    if (is_host) {
        MPI_Open_port(MPI_INFO_NULL, port.data());
        MPI_Publish_name("ocean", MPI_INFO_NULL, port.data());
        MPI_Comm_accept(port.data(), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &others);
    } else {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
        while (MPI_Lookup_name("ocean", MPI_INFO_NULL, port.data()) != MPI_SUCCESS)
            ::usleep(10'000);
        MPI_Comm_connect(port.data(), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &others);
    }
    MPI_Barrier(others);
    if (!is_host) {
        // Either order must end, but this one leaves the host waiting.
        ::usleep(200'000);
        std::_Exit(0);
    }
    MPI_Comm_disconnect(&others);
}

}  // namespace

int main(int count, char** words) {
    MPI_Init(&count, &words);
    const std::string_view what = count > 1 ? words[1] : "";
    MPI_Comm parents = MPI_COMM_NULL;
    MPI_Comm_get_parent(&parents);
    if (what == "world") describe_world();
    if (what == "abort" || what == "exit") desert(std::stoi(words[2]), what == "abort");
    if (what == "names") use_names();
    if (what == "spawn") spawn(words + 2);
    if (what == "child") meet_relatives(parents, words[2]);
    if (what == "host" || what == "guest") meet_strangers(what == "host");
    MPI_Finalize();
}
