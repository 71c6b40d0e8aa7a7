#pragma once

namespace cuwhy::run {

// The launchers of a job's other ranks on this machine. mpirun, srun and torchrun kill all ranks once one has failed,
// so a launcher that fails only for its findings must let the others report first.
class Peers {
 public:
  Peers();
  Peers(const Peers&) = delete;
  ~Peers();

  // Until they have all reported, a signal asks us to end, or half a minute has passed.
  void wait() const;

 private:
  int lock_ = -1;
};

}  // namespace cuwhy::run
