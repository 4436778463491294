#include "storage.hpp"

#include <cerrno>

#include <sideband/core/error.hpp>

namespace sideband::io::simulated {
namespace {

/// Gives whether the call then succeeds.
bool await_disk(process& caller) noexcept {
    world& around = caller.world();
    ++around.disk_calls;
    around.time.pass(around.random.up_to(around.weather.max_disk_delay));
    return !meets_disk_error(caller);
}

/// A read that gave `EIO` would be taken for damage, and these failures pass.
void before_reading(process& caller, const std::string& path) {
    if (!await_disk(caller)) throw system_failure(ESTALE, "cannot read " + path);
}

void before_writing(process& caller, const std::string& path) {
    if (!await_disk(caller)) throw system_failure(EIO, "cannot write " + path);
}

class side_strand final : public side_thread {
public:
    side_strand(process& owner, std::function<void()> work)
        : owner_(&owner),
          ends_(owner.world().network.make_pair()),
          strand_(owner.world().time, [this, work = std::move(work)] {
              work();
              owner_->close(ends_[1]);
          }) {}

    side_strand(side_strand&&) = delete;

    ~side_strand() override {
        world& around = owner_->world();
        while (!has_ended()) around.time.pass(around.weather.max_disk_delay + duration(1));
        owner_->close(ends_[0]);
    }

    [[nodiscard]] int descriptor() const noexcept override { return ends_[0]; }
    [[nodiscard]] bool has_ended() const noexcept override { return strand_.has_ended(); }

private:
    process* owner_;
    std::array<int, 2> ends_;
    strand strand_;
};

class node_writer final : public file_writer {
public:
    node_writer(process& owner, std::string path, disk::node_pointer file) noexcept
        : owner_(&owner), path_(std::move(path)), file_(std::move(file)) {}

    writable_bytes room() override { return room_; }
    void advance(std::size_t count) override { file_->contents += to_text(room().first(count)); }

    void finish() override {
        before_writing(*owner_, path_);
        file_->sync();
    }

private:
    process* owner_;
    std::string path_;
    disk::node_pointer file_;
    std::array<std::byte, 4096> room_{};
};

class node_reader final : public file_reader {
public:
    explicit node_reader(std::string contents) noexcept
        : contents_(std::move(contents)), unread_(to_bytes(contents_)) {}

    bytes_view next() override { return std::exchange(unread_, {}); }

private:
    std::string contents_;
    bytes_view unread_;
};

}  // namespace

bool meets_disk_error(process& caller) noexcept {
    world& around = caller.world();
    if (caller.is_killed()) return true;
    if (!around.random.happens(around.weather.disk_error_chance)) return false;
    ++around.disk_errors;
    return true;
}

std::unique_ptr<side_thread> process_storage::run_aside(std::function<void()> work) {
    return std::make_unique<side_strand>(*self_, std::move(work));
}

std::unique_ptr<file_writer> process_storage::create(const std::string& path,
                                                     std::uint64_t /*size*/) {
    before_writing(*self_, path);
    if (disk_->find(path)) throw system_failure(EEXIST, "cannot create " + path);
    return std::make_unique<node_writer>(*self_, path, disk_->make(path));
}

std::unique_ptr<file_reader> process_storage::open(const std::string& path, std::uint64_t limit) {
    before_reading(*self_, path);
    return std::make_unique<node_reader>(disk_->at(path)->contents.substr(0, limit));
}

std::optional<std::uint64_t> process_storage::size_of(const std::string& path) {
    before_reading(*self_, path);
    const disk::node_pointer found = disk_->find(path);
    if (!found || found->is_directory) return std::nullopt;
    return found->contents.size();
}

std::vector<std::string> process_storage::list(const std::string& directory) {
    before_reading(*self_, directory);
    std::vector<std::string> names;
    if (const disk::node_pointer found = disk_->find(directory)) {
        for (const auto& [entry, below] : found->entries) names.push_back(entry);
    }
    return names;
}

void process_storage::make_directory(const std::string& path) {
    if (const std::string parent = parent_of(path); !disk_->find(parent)) {
        make_directory(parent);
        sync(parent + "/..");
    }
    before_writing(*self_, path);
    disk_->make(path, true);
}

void process_storage::rename(const std::string& from, const std::string& to) {
    before_writing(*self_, to);
    disk_->rename(from, to);
}

void process_storage::sync(const std::string& path) {
    before_writing(*self_, path);
    disk_->at(path)->sync();
}

void process_storage::remove(const std::string& path) noexcept {
    const disk::node_pointer found = disk_->find(path);
    if (!found) return;
    const std::string prefix = path + '/';
    for (const auto& [entry, below] : disk::listing(found->entries)) remove(prefix + entry);
    if (await_disk(*self_) && found->entries.empty()) disk_->unlink(path);
}

std::optional<int> process_storage::lock(const std::string& path, bytes_view note) {
    before_writing(*self_, path);
    const disk::node_pointer file = disk_->make(path);
    if (!file->lock.expired()) return std::nullopt;
    file->contents = to_text(note);
    file->sync();
    auto held = std::make_shared<disk::node>();
    file->lock = held;
    return self_->hold(std::move(held));
}

}  // namespace sideband::io::simulated
