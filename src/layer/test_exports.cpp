// What integrations/pytest_cuwhy.py calls.
#include "checker/lifetime.h"
#include "facts/channel.h"
#include "layer/guarded.h"

#pragma GCC visibility push(default)
extern "C" {

void cuwhyBeginTest(uint64_t test) { cuwhy::facts::set_test(test); }

void cuwhyEndTest() { cuwhy::layer::guarded(cuwhy::checker::collect_once_idle); }
}
#pragma GCC visibility pop
