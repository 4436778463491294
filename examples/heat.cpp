// Heat spreads over a square plate from its hot top edge. Each rank has a strip of rows, and swaps
// its edge rows with its neighbours at every step:
//
//     sideband run -n 4 --checkpoint-dir snapshots --checkpoint-every 1s ./heat [SIDE [STEPS]]
//
// Kill it at any moment, and `sideband restart snapshots` ends on the same checksum.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <fmt/core.h>

#include <sideband/sideband.hpp>

namespace sb = sideband;

namespace {

constexpr sb::tag halo{1};

/// Some rows of the plate, between two more that belong to the neighbours or to its edge.
class strip {
public:
    strip(int side, int rank, int ranks)
        : width_(side),
          first_(std::int64_t{side} * rank / ranks),
          rows_((std::int64_t{side} * (rank + 1) / ranks) - first_),
          cells_((rows_ + 2) * width_),
          next_(cells_.size()) {
        if (rank == 0) std::ranges::fill(row(0), 100.0);
    }

    /// A span, so that a restart refuses the snapshot of a plate of another size.
    std::span<double> cells() { return cells_; }
    [[nodiscard]] std::size_t rows() const { return rows_; }
    std::span<double> row(std::size_t index) { return {&cells_[index * width_], width_}; }

    void relax() {
        for (std::size_t y = 1; y <= rows_; ++y) {
            for (std::size_t at = (y * width_) + 1; at < ((y + 1) * width_) - 1; ++at) {
                const double across = cells_[at - 1] + cells_[at + 1];
                next_[at] = (across + cells_[at - width_] + cells_[at + width_]) / 4;
            }
        }
        std::copy_n(&next_[width_], rows_ * width_, &cells_[width_]);
    }

    /// The strips' checksums add up to the same however the plate is divided.
    [[nodiscard]] std::uint64_t checksum() const {
        std::uint64_t sum = 0;
        for (std::size_t i = 0; i < rows_ * width_; ++i)
            sum += std::bit_cast<std::uint64_t>(cells_[width_ + i]) *
                   ((2 * ((first_ * width_) + i)) + 1);
        return sum;
    }

private:
    std::size_t width_;
    std::size_t first_;
    std::size_t rows_;
    std::vector<double> cells_;
    std::vector<double> next_;
};

sb::task<> swap_halos(sb::node& self, strip& mine) {
    const bool has_above = self.rank() > 0;
    const bool has_below = self.rank() < self.size() - 1;
    const sb::name above = self.peer(self.rank() - 1);
    const sb::name below = self.peer(self.rank() + 1);
    if (has_above) co_await self.send(above, halo, std::as_bytes(mine.row(1)));
    if (has_below) co_await self.send(below, halo, std::as_bytes(mine.row(mine.rows())));
    if (has_above) co_await self.recv_into(above, halo, std::as_writable_bytes(mine.row(0)));
    if (has_below)
        co_await self.recv_into(below, halo, std::as_writable_bytes(mine.row(mine.rows() + 1)));
}

sb::task<> heat(sb::node& self, const std::vector<std::string>& arguments) {
    const int side = arguments.empty() ? 512 : std::stoi(arguments[0]);
    const int steps = arguments.size() < 2 ? 20'000 : std::stoi(arguments[1]);
    if (side < self.size()) throw sb::error(sb::errc::invalid_argument, "each rank needs a row");

    strip mine(side, self.rank(), self.size());
    int step = 0;
    self.cr().protect("cells", mine.cells());
    self.cr().protect("step", step);
    const sb::cr::start how = co_await self.cr().resume_point();
    if (how == sb::cr::start::restarted && self.rank() == 0)
        fmt::print(stderr, "heat: going on from step {}\n", step);

    for (; step < steps; ++step) {
        co_await self.cr().quiesce_point();
        co_await swap_halos(self, mine);
        mine.relax();
    }

    const std::vector<sb::shared_bytes> sums = co_await self.allgather(sb::pack(mine.checksum()));
    std::uint64_t total = 0;
    for (const sb::shared_bytes& each : sums) total += sb::unpack<std::uint64_t>(each.bytes());
    if (self.rank() == 0) fmt::print("checksum {:016x} after {} steps\n", total, steps);
}

}  // namespace

int main(int argc, char** argv) {
    return sb::run(heat, std::vector<std::string>(argv + 1, argv + argc));
}
