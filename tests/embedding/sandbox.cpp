// sandbox docker|old|strict PROGRAM...: runs it under a seccomp filter.
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <string_view>

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

bool answer(unsigned call, unsigned verdict) {
    auto steps = std::to_array<sock_filter>({
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, verdict),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    });
    const sock_fprog filter{steps.size(), steps.data()};
    return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

bool confine(std::string_view like) {
    if (like == "docker") return answer(SYS_io_uring_setup, SECCOMP_RET_ERRNO | EPERM);
    if (like == "strict") return answer(SYS_io_uring_setup, SECCOMP_RET_KILL_PROCESS);
    return answer(SYS_io_uring_setup, SECCOMP_RET_ERRNO | ENOSYS) &&
           answer(SYS_epoll_pwait2, SECCOMP_RET_ERRNO | ENOSYS);
}

}  // namespace

int main(int count, char** words) {
    if (count > 2 && confine(words[1])) ::execvp(words[2], words + 2);
    std::perror("sandbox");
    return 127;
}
