#pragma once

#include <functional>
#include <memory>
#include <string>

namespace sideband::io {

class recall;

/// A copy of this process that stands still, to be made into an image. Destroying this ends it.
class twin {
public:
    virtual ~twin() = default;

    /// Has the program `criu` write it into `folder`, which exists. Once only. It blocks, and may
    /// be called from any thread.
    virtual void dump(const std::string& criu, const std::string& folder, const recall& stop) = 0;
};

/// The backend's images of this whole process. What is imaged is a twin, so the process itself
/// keeps its connections, and carries on with nothing to rebuild.
class imaging {
public:
    /// Throws `not_supported`, saying why, unless `criu` can make and restore images here. It
    /// blocks, and may be called from any thread.
    virtual void check(const std::string& criu, const recall& stop) = 0;

    /// Forks, while the loop is torn down. The twin gets private copies of the files that are
    /// mapped from `scratch_directory`, and blank memory for what `sharing` mapped. It then calls
    /// `let_go`, which must close whatever else leads to another process, and gives up its standard
    /// streams.
    ///
    /// This returns once more in each process that is restored from the image: with null, and with
    /// the standard streams and the environment of its stand-in. Other threads are halted for the
    /// fork, and made again there. Throws `not_supported` if one cannot be, or if the process has
    /// children.
    virtual std::unique_ptr<twin> make_twin(const std::string& scratch_directory,
                                            const std::function<void()>& let_go) = 0;

    /// Restores an image, and stands in for it: passes signals on, takes it along if killed, and
    /// ends as it ends. Returns only by throwing, if the image cannot be restored.
    virtual void stand_in(const std::string& criu, const std::string& folder) = 0;

    /// In a restored process: its id as its stand-in, and so the rest of the host, sees it.
    virtual int outer_process_id() = 0;

protected:
    ~imaging() = default;
};

}  // namespace sideband::io
