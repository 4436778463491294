#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "chance.hpp"

namespace sideband::io::simulated {

/// A file system that promises no more than POSIX does: a power cut keeps what has been synced, and
/// any part of the rest. Paths are absolute, and failures throw the system's error.
class disk {
public:
    struct node;
    using node_pointer = std::shared_ptr<node>;
    using listing = std::map<std::string, node_pointer, std::less<>>;

    /// A change to a directory, which lasts or is lost as a whole.
    struct change {
        std::string erased;
        std::string added;
        node_pointer target;

        void apply(listing& to) const;
    };

    struct node {
        bool is_directory = false;
        std::string contents;
        std::string durable_contents;
        listing entries;
        listing durable_entries;
        std::vector<change> unsynced;
        std::weak_ptr<node> lock;

        void sync();
    };

    /// Null if there is none.
    [[nodiscard]] node_pointer find(std::string_view path) const;
    [[nodiscard]] node_pointer at(const std::string& path) const;

    /// Gives what is there already, if anything is.
    node_pointer make(const std::string& path, bool is_directory = false);

    /// Within one directory.
    void rename(const std::string& from, const std::string& to);
    void unlink(const std::string& path);

    void cut_power(chance& random);

private:
    node_pointer root_ = std::make_shared<node>(node{.is_directory = true});
};

/// The directory that holds `path`.
std::string parent_of(const std::string& path);

}  // namespace sideband::io::simulated
