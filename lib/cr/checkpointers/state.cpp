#include "../checkpointers.hpp"
#include "../protected_state.hpp"

namespace sideband::cr {
namespace {

/// Keeps a rank's protected state in one file of sections.
class state_checkpointer final : public checkpointer {
public:
    explicit state_checkpointer(const rank_parts& lent)
        : loop_(&lent.self->loop()),
          state_(lent.state),
          file_name_("rank-" + std::to_string(lent.self->id().rank)) {}

    task<part> save(std::string directory) override {
        protected_state::scratch made;
        const std::vector<section> sections = state_->capture(made);
        const stored_file file = co_await write_sections(*loop_, directory, file_name_, sections);
        co_return part(1, file);
    }

    task<part> save_in_background(std::string directory) override {
        protected_state::scratch made;
        return finish(std::make_unique<background_write>(*loop_, directory, file_name_,
                                                         state_->capture(made)));
    }

    task<> load(std::string directory, part files) override {
        const stored_file& file = files.at(0);
        const std::vector<section_heading> saved = co_await read_headings(*loop_, directory, file);
        protected_state::scratch spare;
        const std::vector<writable_bytes> rooms = state_->make_room(saved, spare);
        co_await read_sections(*loop_, directory, file, rooms);
        state_->adopt(saved, rooms);
    }

private:
    static task<part> finish(std::unique_ptr<background_write> writing) {
        const stored_file file = co_await writing->wait();
        co_return part(1, file);
    }

    io::loop* loop_;
    protected_state* state_;
    std::string file_name_;
};

}  // namespace

const checkpointer_kind state_kind{
    .name = "state", .make = make_checkpointer<state_checkpointer>, .saves_in_background = true};

}  // namespace sideband::cr
