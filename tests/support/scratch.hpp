#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include <sys/resource.h>

#include <sideband/io/host.hpp>
#include <sideband/io/loop.hpp>

#include "support/expect.hpp"

namespace test {

namespace fs = std::filesystem;

/// A loop, and a directory that goes with it.
struct scratch {
    scratch() = default;
    scratch(scratch&&) = delete;
    ~scratch() { loop.backend().host().remove(path); }

    sb::io::loop loop;
    std::string path =
        loop.backend().host().make_unique_directory(fs::temp_directory_path() / "sb");
};

template <class Body>
void with_scratch(Body body) {
    scratch here;
    run(here.loop, body(here.loop, here.path));
}

inline std::string contents_of(const std::string& path) {
    std::ostringstream all;
    all << std::ifstream(path, std::ios::binary).rdbuf();
    return all.str();
}

inline void put(const std::string& path, const std::string& contents) {
    std::ofstream(path, std::ios::binary) << contents;
}

inline void flip_bit(const std::string& path, std::size_t offset) {
    std::string contents = contents_of(path);
    contents.at(offset) ^= 1;
    put(path, contents);
}

/// Stands in for a full disk.
class file_size_limit {
public:
    explicit file_size_limit(rlim_t bytes) {
        ::getrlimit(RLIMIT_FSIZE, &before_);
        const rlimit lowered{bytes, before_.rlim_max};
        ::setrlimit(RLIMIT_FSIZE, &lowered);
    }
    file_size_limit(file_size_limit&&) = delete;
    ~file_size_limit() { ::setrlimit(RLIMIT_FSIZE, &before_); }

private:
    rlimit before_{};
};

}  // namespace test
