#include "support/expect.hpp"

#include <string>

namespace test {
namespace {

sb::task<> within_patience(sb::task<> body) {
    co_await sb::with_timeout(std::move(body), std::chrono::minutes(2));
}

}  // namespace

sb::error check_failure(const sb::error* failure, std::error_code code, std::string_view words,
                        std::source_location where) {
    INFO("called from " << where.file_name() << ':' << where.line());
    if (failure == nullptr) {
        FAIL_CHECK("it succeeded, instead of failing with: " << code.message());
        return {{}, "no failure"};
    }
    const std::string text = failure->what();
    CAPTURE(text, words);
    CHECK(failure->code() == code);
    CHECK(mentions(text, words));
    return *failure;
}

void run(sb::io::loop& loop, sb::task<> body) { loop.run(within_patience(std::move(body))); }

}  // namespace test
