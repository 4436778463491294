#include <algorithm>

#include <fcntl.h>
#include <sys/stat.h>

#include <sideband/core/invariant.hpp>

#include "block_queue.hpp"
#include "linux_storage.hpp"

namespace sideband::io {
namespace {

class block_writer final : public file_writer {
public:
    block_writer(const std::string& path, std::uint64_t size, bool may_use_ring)
        : attempt_("cannot write " + path),
          file_(checked_call(attempt_,
                             [&] {
                                 return ::open(path.c_str(),
                                               O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                               S_IRUSR | S_IWUSR);
                             })),
          size_(size),
          blocks_(file_.get(), interest::write, size, may_use_ring, attempt_) {
        if (blocks_.count() > 1) reserve();
    }

    writable_bytes room() override {
        return blocks_.settle(written_ / block_queue::block_size)
            .subspan(written_ % block_queue::block_size);
    }

    void advance(std::size_t count) override {
        const std::uint64_t block = written_ / block_queue::block_size;
        written_ += count;
        if (count != 0 && (written_ % block_queue::block_size == 0 || written_ == size_))
            blocks_.start(block);
    }

    void finish() override {
        detail::invariant(written_ == size_, "a file gets the bytes that it was made for");
        for (std::uint64_t i = 0; i < std::min(blocks_.count(), block_queue::depth); ++i)
            blocks_.settle(i);
        if (blocks_.count() > 1) {
            checked_call(attempt_,
                         [&] { return ::ftruncate(file_.get(), static_cast<off_t>(size_)); });
        }
        checked_call(attempt_, [&] { return ::fsync(file_.get()); });
    }

private:
    /// A full disk then fails at once, and writes that extend nothing can run side by side.
    void reserve() {
        const status reserved =
            system_call([&] { return ::fallocate(file_.get(), 0, 0, static_cast<off_t>(size_)); });
        if (reserved.failed() && reserved.error != EOPNOTSUPP)
            throw system_failure(reserved.error, attempt_);
    }

    std::string attempt_;
    scoped_descriptor file_;
    std::uint64_t size_;
    std::uint64_t written_ = 0;
    block_queue blocks_;
};

class block_reader final : public file_reader {
public:
    block_reader(scoped_descriptor file, std::uint64_t size, bool may_use_ring, std::string attempt)
        : file_(std::move(file)),
          blocks_(file_.get(), interest::read, size, may_use_ring, std::move(attempt)) {}

    bytes_view next() override {
        if (given_ == blocks_.count()) return {};
        while (started_ < std::min(given_ + block_queue::depth, blocks_.count()))
            blocks_.start(started_++);
        return blocks_.settle(given_++);
    }

private:
    scoped_descriptor file_;
    block_queue blocks_;
    std::uint64_t started_ = 0;
    std::uint64_t given_ = 0;
};

}  // namespace

std::unique_ptr<file_writer> linux_storage::create(const std::string& path, std::uint64_t size) {
    return std::make_unique<block_writer>(path, size, may_use_rings);
}

std::unique_ptr<file_reader> linux_storage::open(const std::string& path, std::uint64_t limit) {
    const std::string attempt = "cannot read " + path;
    scoped_descriptor file(
        checked_call(attempt, [&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); }));
    struct stat about{};
    checked_call(attempt, [&] { return ::fstat(file.get(), &about); });
    return std::make_unique<block_reader>(
        std::move(file), std::min<std::uint64_t>(about.st_size, limit), may_use_rings, attempt);
}

}  // namespace sideband::io
