#pragma once

#include <initializer_list>
#include <string_view>

#include <dlfcn.h>
#include <fmt/format.h>

#include <sideband/core/error.hpp>

namespace sideband::io {

/// A library that is loaded on first use, since linking it would add to the start-up time of every
/// rank. It is never unloaded. Failures throw `not_supported`.
class shared_library {
public:
    /// The first of `paths` that loads. `title` is for errors, and `mode` for `dlopen`.
    shared_library(std::string_view title, std::initializer_list<const char*> paths, int mode)
        : title_(title) {
        for (const char* each : paths) {
            handle_ = ::dlopen(each, mode);
            if (handle_ != nullptr) return;
        }
        throw error(errc::not_supported,
                    fmt::format("{} cannot be loaded: {}", title, ::dlerror()));
    }

    template <class Function>
    Function* find(const char* symbol) const {
        if (void* const found = ::dlsym(handle_, symbol)) return reinterpret_cast<Function*>(found);
        throw error(errc::not_supported, fmt::format("{} lacks {}", title_, symbol));
    }

private:
    std::string_view title_;
    void* handle_ = nullptr;
};

}  // namespace sideband::io
