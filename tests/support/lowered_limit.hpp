#pragma once

#include <sys/resource.h>

#include "support/catch.hpp"

namespace test {

/// Lowers one of the process's limits while it lives.
class lowered_limit {
public:
    lowered_limit(int resource, rlim_t value) : resource_(resource) {
        ::getrlimit(resource, &before_);
        const rlimit lowered{value, before_.rlim_max};
        REQUIRE(::setrlimit(resource, &lowered) == 0);
    }
    lowered_limit(lowered_limit&&) = delete;
    ~lowered_limit() { ::setrlimit(resource_, &before_); }

private:
    int resource_;
    rlimit before_{};
};

}  // namespace test
