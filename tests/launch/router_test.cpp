#include "iof/router.hpp"

#include <sideband/io/loop.hpp>

#include "support/expect.hpp"

namespace test {
namespace {

sb::task<> nothing_on_its_way(sb::name /*set*/) { co_return; }

sb::task<> secure_before_and_after_the_end(sb::iof::router& centre) {
    constexpr sb::name job{1, sb::any_rank};
    centre.begin_job(job.job);
    co_await centre.secure_records(job);
    centre.end_job(job.job);
    co_await fails(centre.secure_records(job), sb::errc::closed, "before its output files");
}

TEST_CASE("the output files of a job that has ended, which nothing can sync, are not called safe") {
    sb::io::loop loop;
    sb::iof::router centre(nothing_on_its_way);
    run(loop, secure_before_and_after_the_end(centre));
}

}  // namespace
}  // namespace test
