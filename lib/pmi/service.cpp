#include "service.hpp"

#include <fmt/format.h>
#include <sodium.h>

#include "pmi1_server.hpp"
#include "pmix_gate.hpp"
#include "pmix_server.hpp"
#include "variables.hpp"

namespace sideband::pmi {
namespace {

/// The same on every host of a launcher, and not to be guessed by those who lack its secret.
std::string derive_word(const buffer& secret_material, std::string_view purpose) {
    std::array<unsigned char, crypto_generichash_BYTES_MIN> hash{};
    ::crypto_generichash(hash.data(), hash.size(),
                         reinterpret_cast<const unsigned char*>(purpose.data()), purpose.size(),
                         reinterpret_cast<const unsigned char*>(secret_material.data()),
                         secret_material.size());
    std::string word((2 * hash.size()) + 1, '\0');
    ::sodium_bin2hex(word.data(), word.size(), hash.data(), hash.size());
    word.pop_back();
    return "sideband-" + word;
}

class mpi_service final : public launch::host_service {
public:
    mpi_service(oob::rpc& over, const launch::session& own)
        : head_(over), directory_(own.directory) {
        buffer material = own.read_secret_material(head_.loop());
        store_stem_ = derive_word(material, "PMI-1 store");
        namespace_stem_ = derive_word(material, "PMIx namespace");
        ::sodium_memzero(material.data(), material.size());
        over.serve<give_rank_data>([this](name /*head*/, give_rank_data request) {
            return pmix().data_of(request.owner);
        });
    }

    std::unique_ptr<launch::job_service> open(const launch::job_share& share,
                                              std::vector<std::string>& environment) override {
        return std::make_unique<mpi_job>(*this, share, environment);
    }

    void withhold(std::vector<std::string>& environment) override {
        std::erase_if(environment, describes_a_launch);
        // With no launcher to ignore, this would keep Open MPI 4 from starting alone.
        std::erase(environment, "OMPI_MCA_schizo=ompi");
    }

private:
    class mpi_job final : public launch::job_service {
    public:
        mpi_job(mpi_service& owner, const launch::job_share& share,
                std::vector<std::string>& environment)
            : owner_(&owner),
              job_(share.job),
              pmi1_(owner.head_, share, fmt::format("{}-{}", owner.store_stem_, job_)) {
            owner.head_.begin_job(share);
            set_job_variables(environment, share);
            io::loop& loop = owner.head_.loop();
            const std::string job_namespace = namespace_of(owner.namespace_stem_, job_);
            const int neighbours = share.shares_machine ? share.job_size : share.local_size;
            try {
                gate_.emplace(loop, job_namespace, share.local_size, [this] { return admit(); });
                set_pmix_variables(environment, share, job_namespace, gate_->address(),
                                   owner.directory_,
                                   neighbours > loop.backend().host().cpu_count());
            } catch (const error& failure) {
                // Most jobs have no use for it, and they run even where loopback is down.
                loop.log(layer::launch, log_level::info, "no PMIx: {}", failure.what());
            }
        }

        ~mpi_job() override { owner_->head_.end_job(job_); }

        io::descriptor attach(int rank, int place, std::vector<std::string>& environment) override {
            if (place == 0) first_rank_ = rank;
            add_rank_variables(environment, rank, place);
            return pmi1_.connect(rank);
        }

    private:
        task<io::address> admit() {
            try {
                co_return co_await owner_->pmix().admit(job_);
            } catch (const error& failure) {
                owner_->head_.fail({job_, first_rank_},
                                   fmt::format("cannot be served PMIx: {}", failure.what()));
                throw;
            }
        }

        mpi_service* owner_;
        job_id job_;
        int first_rank_ = 0;
        pmi1_server pmi1_;
        std::optional<pmix_gate> gate_;
    };

    pmix_server& pmix() {
        if (!pmix_) pmix_ = make_pmix_server(head_, namespace_stem_, directory_);
        return *pmix_;
    }

    head_client head_;
    std::string directory_;
    std::string store_stem_;
    std::string namespace_stem_;
    std::unique_ptr<pmix_server> pmix_;  ///< Null until a rank has called.
};

}  // namespace

std::unique_ptr<launch::host_service> make_service(oob::rpc& over, const launch::session& own) {
    return std::make_unique<mpi_service>(over, own);
}

}  // namespace sideband::pmi
