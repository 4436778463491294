#include "host.hpp"

#include <csignal>

#include <fmt/format.h>

#include <sideband/core/condition.hpp>

#include "storage.hpp"

namespace sideband::io::simulated {
namespace {

/// A child on another host stands for both the remote shell and what that runs. A signal ends only
/// the shell.
class process_keeper final : public keeper {
public:
    explicit process_keeper(process& owner) noexcept : owner_(&owner) {}

    ~process_keeper() override {
        for (const auto& [child, each] : children_) {
            each->on_end = nullptr;
            if (each->host() == owner_->host()) each->signal(SIGKILL);
        }
    }

    task<> spawn(child_id child, const child_spec& spec, std::array<int, 3> streams) override {
        if (owner_->is_killed()) co_return;
        const int host =
            spec.command.at(0) == remote_shell ? std::stoi(spec.command.at(1)) : owner_->host();
        process& made = owner_->world().start_child(host, spec, streams);
        children_[child] = &made;
        made.on_end = [this, child](child_event::kind how, int value) { end(child, how, value); };
        report({child, child_event::kind::started, made.id()});
    }

    task<> signal(std::vector<child_id> children, int number) override {
        for (const child_id child : children) {
            const auto found = children_.find(child);
            if (found == children_.end()) continue;
            if (found->second->host() == owner_->host()) {
                found->second->signal(number);
            } else if (number != SIGCONT) {
                found->second->on_end = nullptr;
                end(child, child_event::kind::signalled, number);
            }
        }
        co_return;
    }

    task<> release(std::vector<child_id> children) override {
        return signal(std::move(children), SIGKILL);
    }

    task<> disown(child_id /*child*/) override { co_return; }

    task<std::vector<child_event>> events() override {
        while (unread_.empty()) co_await reported_.wait();
        co_return std::exchange(unread_, {});
    }

private:
    void end(child_id child, child_event::kind how, int value) {
        children_.erase(child);
        report({child, how, value});
        report({child, child_event::kind::group_empty});
    }

    void report(const child_event& event) {
        unread_.push_back(event);
        reported_.notify_all();
        owner_->nudge();
    }

    process* owner_;
    std::map<child_id, process*> children_;
    std::vector<child_event> unread_;
    condition reported_;
};

}  // namespace

std::unique_ptr<keeper> process_host::start_keeper(loop& /*on*/, custody /*over*/,
                                                   const std::string& /*scratch_directory*/) {
    return std::make_unique<process_keeper>(*self_);
}

file_handle process_host::borrow(int descriptor, interest /*use*/) {
    world_->network.share(descriptor);
    return {descriptor};
}

status process_host::read(file_handle from, writable_bytes into) noexcept {
    return world_->network.receive(from.number, std::span(&into, 1));
}

status process_host::write(file_handle to, bytes_view from) noexcept {
    if (disk::node* file = self_->file_at(to.number)) {
        if (meets_disk_error(*self_)) return {.error = ENOSPC};
        file->contents += to_text(from);
        return {.value = from.size()};
    }
    const status sent = self_->send(to.number, std::span(&from, 1));
    return sent.error == ECONNRESET ? status{.error = EPIPE} : sent;
}

int process_host::continue_file(const std::string& path, std::uint64_t size) {
    if (meets_disk_error(*self_)) throw system_failure(EIO, "cannot open " + path);
    if (const disk::node_pointer present = world_->disk.find(path)) {
        if (present->contents.size() < size) {
            throw error(errc::conflict, fmt::format("{} has {} bytes, and had {} at the snapshot",
                                                    path, present->contents.size(), size));
        }
        present->contents.resize(size);
    }
    return self_->hold(world_->disk.make(path));
}

void process_host::make_directories(const std::string& path) {
    if (world_->disk.find(path) || self_->is_killed()) return;
    make_directories(parent_of(path));
    world_->disk.make(path, true);
}

void process_host::write_file(const std::string& path, bytes_view contents) {
    world_->runtime_files[path] = std::make_shared<buffer>(contents);
}

buffer process_host::read_file(const std::string& path, std::size_t /*limit*/) {
    return buffer(map_file(path).bytes());
}

shared_bytes process_host::map_file(const std::string& path) {
    const auto found = world_->runtime_files.find(path);
    if (found == world_->runtime_files.end()) throw system_failure(ENOENT, "cannot read " + path);
    return {found->second, found->second->bytes()};
}

std::shared_ptr<std::byte> process_host::share_file(const std::string& path, std::size_t size) {
    if (self_->is_killed()) throw system_failure(ENOENT, "cannot create " + path);
    std::shared_ptr<buffer>& file = world_->runtime_files[path];
    if (!file) file = std::make_shared<buffer>(size);
    return {file, file->data()};
}

void process_host::remove(const std::string& path) noexcept {
    auto& files = world_->runtime_files;
    files.erase(path);
    files.erase(files.lower_bound(path + '/'), files.lower_bound(path + char{'/' + 1}));
}

}  // namespace sideband::io::simulated
