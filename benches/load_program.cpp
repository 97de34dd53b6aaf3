// A new process that loads a program and says so. usage: load_program FILE
#include "ratio.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  tx_program* program;
  ok(tx_program_load(argv[1], nullptr, TX_CPU, &program));
  std::puts("loaded");
  std::fflush(stdout);
  tx_program_release(program);
}
