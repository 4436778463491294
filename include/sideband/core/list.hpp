#pragma once

#include <utility>

namespace sideband::detail {

/// Membership of one `list`. It leaves its list when destroyed, which is what makes dropping a
/// suspended operation safe. `Role` tells apart the hooks of a type that is in several lists.
template <class Role = void>
class hook {
public:
    hook() = default;
    /// Only objects that are in no list may move.
    hook(hook&& /*unlinked*/) noexcept {}
    hook& operator=(hook&& /*unlinked*/) noexcept { return *this; }
    ~hook() { unlink(); }

    [[nodiscard]] bool linked() const noexcept { return next_ != nullptr; }

    void unlink() noexcept {
        if (!linked()) return;
        previous_->next_ = next_;
        next_->previous_ = previous_;
        next_ = nullptr;
    }

private:
    template <class, class>
    friend class list;

    hook* previous_ = nullptr;
    hook* next_ = nullptr;
};

/// A doubly linked list of objects that it does not own. `T` derives from `hook<Role>`.
template <class T, class Role = void>
class list {
    using link = hook<Role>;

public:
    list() noexcept { ends_.previous_ = ends_.next_ = &ends_; }
    list(list&&) = delete;
    ~list() {
        while (!empty()) ends_.next_->unlink();
    }

    [[nodiscard]] bool empty() const noexcept { return ends_.next_ == &ends_; }

    /// Each gives null past the end.
    [[nodiscard]] T* front() const noexcept { return owner(ends_.next_); }
    [[nodiscard]] T* back() const noexcept { return owner(ends_.previous_); }
    [[nodiscard]] T* after(const link& item) const noexcept { return owner(item.next_); }
    [[nodiscard]] T* before(const link& item) const noexcept { return owner(item.previous_); }

    void push_back(link& item) noexcept { splice_in(*ends_.previous_, item); }
    void push_front(link& item) noexcept { splice_in(ends_, item); }

    /// Inserts by `item.sequence`; immediate for the newest item and for the oldest.
    void insert_in_order(T& item) noexcept {
        if (empty() || item.sequence < front()->sequence) return push_front(item);
        T* older = back();
        while (older->sequence > item.sequence) older = before(*older);
        splice_in(*older, item);
    }

    T* pop_front() noexcept {
        T* item = front();
        if (item != nullptr) ends_.next_->unlink();
        return item;
    }

    /// Moves all of `other` to the back of this list.
    void append(list& other) noexcept {
        if (other.empty()) return;
        link& first = *std::exchange(other.ends_.next_, &other.ends_);
        link& last = *std::exchange(other.ends_.previous_, &other.ends_);
        first.previous_ = std::exchange(ends_.previous_, &last);
        first.previous_->next_ = &first;
        last.next_ = &ends_;
    }

    /// Visits each item, oldest first. `visit` may unlink or destroy the item that it is given.
    template <class Visit>
    void for_each(Visit visit) const {
        for (T* item = front(); item != nullptr;) {
            T* next = after(*item);
            visit(*item);
            item = next;
        }
    }

    template <class Test>
    [[nodiscard]] bool any_of(Test test) const {
        T* item = front();
        while (item != nullptr && !test(*item)) item = after(*item);
        return item != nullptr;
    }

private:
    T* owner(link* item) const noexcept { return item == &ends_ ? nullptr : static_cast<T*>(item); }

    static void splice_in(link& position, link& item) noexcept {
        item.previous_ = &position;
        item.next_ = position.next_;
        position.next_->previous_ = &item;
        position.next_ = &item;
    }

    link ends_;
};

}  // namespace sideband::detail
