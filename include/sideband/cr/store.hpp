#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include <sideband/core/task.hpp>
#include <sideband/cr/manifest.hpp>
#include <sideband/io/descriptor.hpp>
#include <sideband/io/loop.hpp>

namespace sideband::cr {

/// A directory of snapshots, for anyone to read. It need not exist.
class catalogue {
public:
    catalogue(io::loop& loop, const std::string& directory);

    /// Absolute.
    [[nodiscard]] const std::string& directory() const noexcept { return directory_; }

    /// Where that snapshot's files are.
    [[nodiscard]] std::string path_of(snapshot_number number) const;

    /// Those that were committed, whole or not, oldest first.
    [[nodiscard]] task<std::vector<snapshot_number>> list() const;

    /// Fails with `not_found`, `damaged()`, or `version_mismatch` if a later release wrote it.
    [[nodiscard]] task<manifest> read(snapshot_number number) const;

    /// Fails with `damaged()` unless each of its files is there, with its size.
    [[nodiscard]] task<> check_sizes(const manifest& snapshot) const;

    /// Reads every byte of it here, and fails with `damaged()` unless all are as written.
    [[nodiscard]] task<> verify(const manifest& snapshot) const;

    /// The newest that has not been rejected, whose manifest is whole and whose files have their
    /// sizes; it rejects those that it passes over. Contents are checked as they are read, so
    /// reject a snapshot that then proves damaged, and ask again. With none left it fails, giving
    /// every reason: with `damaged()`, or with `not_found` if there never was one.
    task<manifest> newest();

    void reject(snapshot_number number, std::string reason);

    /// With the reason for each, to tell the user.
    [[nodiscard]] const std::map<snapshot_number, std::string>& rejected() const noexcept {
        return rejected_;
    }

protected:
    [[nodiscard]] io::loop& loop() const noexcept { return *loop_; }

private:
    io::loop* loop_;
    std::string directory_;
    std::map<snapshot_number, std::string> rejected_;
};

/// A snapshot in the making. Nothing reads it until it is committed.
/// \private
struct draft {
    snapshot_number number = 0;
    std::string directory;  ///< For its files.
};

/// A directory of snapshots that one job has to itself. Its steps run to their end even if they
/// are cancelled, and whenever its process is killed, what was committed stays whole.
/// \private
class store : public catalogue {
public:
    /// Creates the directory if need be, and locks it until this is destroyed or its process dies.
    /// Throws `conflict`, naming the holder, if another job has it. It blocks for a moment.
    store(io::loop& loop, const std::string& directory);

    /// For `check_same_directory`.
    [[nodiscard]] const std::string& token() const noexcept { return token_; }

    /// Clears away debris, every earlier draft included, and makes an empty draft.
    task<draft> begin();

    /// Makes the draft the newest snapshot, durably and in one step. All its files must be durable
    /// already. Fills in the manifest's number and time.
    task<> commit(const draft& made, manifest& contents);

    /// Removes the draft as far as it can, and never fails.
    task<> abandon(const draft& made);

    /// Removes all but the newest `keep` snapshots, not counting rejected ones, and nothing that it
    /// cannot tell to be a snapshot. It may run beside the other steps.
    task<> prune(std::size_t keep);

private:
    io::descriptor lock_;
    std::string token_;
    std::uint64_t drafts_ = 0;
};

/// Fails with `not_found`, naming this host, unless `directory` is here the very one that the store
/// with `token` has locked.
/// \private
task<> check_same_directory(io::loop& loop, std::string directory, std::string token);

}  // namespace sideband::cr
