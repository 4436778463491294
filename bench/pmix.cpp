// Wire-up under Open MPI's launcher: a fence that collects the data, so that every read is local.
// Takes RANKS SIZE.
#include <pmix.h>

#include "plain.hpp"

namespace {

void succeed(pmix_status_t status, const char* call) {
    bench::require(status == PMIX_SUCCESS, call);
}

}  // namespace

int main(int argc, char** argv) {
    bench::require(argc == 3, "reading RANKS SIZE");
    const std::size_t ranks = bench::number(argv[1]);
    const std::size_t size = bench::number(argv[2]);

    pmix_proc_t process{};
    succeed(PMIx_Init(&process, nullptr, 0), "PMIx_Init");

    const bench::card own(process.rank, size);
    pmix_value_t value{.type = PMIX_BYTE_OBJECT};
    value.data.bo = {const_cast<char*>(own.text().data()), size};
    const pmix_key_t key = "card";
    succeed(PMIx_Put(PMIX_GLOBAL, key, &value), "PMIx_Put");
    succeed(PMIx_Commit(), "PMIx_Commit");

    const pmix_info_t collect{PMIX_COLLECT_DATA, 0, {.type = PMIX_BOOL, .data = {.flag = true}}};
    succeed(PMIx_Fence(nullptr, 0, &collect, 1), "PMIx_Fence");

    // The process is about to end, so it spends no time on freeing the values.
    for (process.rank = 0; process.rank < ranks; ++process.rank) {
        pmix_value_t* got = nullptr;
        succeed(PMIx_Get(&process, key, nullptr, 0, &got), "PMIx_Get");
        bench::require(got->type == PMIX_BYTE_OBJECT, "checking a card's type");
        bench::card(process.rank, size).check(got->data.bo.bytes, got->data.bo.size);
    }
    succeed(PMIx_Finalize(nullptr, 0), "PMIx_Finalize");
}
