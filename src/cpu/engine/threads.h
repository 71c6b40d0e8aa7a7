#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace cuwhy::cpu {

// Starts a thread that nobody joins. The program's signals go to its own threads, not to this one.
template <class Body>
void start_thread(Body body) {
  std::thread([body = std::move(body)] {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGPROF}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
    pthread_setname_np(pthread_self(), "cuwhy-device");
    body();
  }).detach();
}

}  // namespace cuwhy::cpu
