#include "team.h"

#include <ATen/Parallel.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <future>

#include "assumed/openmp.h"

namespace tensorx {
namespace {

// What `set_thread_count` was last given, or 0.
std::atomic<int> asked_count{0};

// Whether the main thread was made by a fork. OpenMP's worker threads do not survive a fork, but
// OpenMP still believes that they exist.
std::atomic<bool> first_thread_is_alone{false};

bool is_alone() { return first_thread_is_alone && syscall(SYS_gettid) == getpid(); }

// Whether this process was forked and has not called exec since.
bool is_a_forked_child() {
  constexpr unsigned kForkedWithoutExec = 0x40;
  char line[512] = {};
  if (std::FILE* file = std::fopen("/proc/self/stat", "re")) {
    line[std::fread(line, 1, sizeof line - 1, file)] = '\0';
    std::fclose(file);
  }
  unsigned flags = 0;
  const char* after_name = std::strrchr(line, ')');
  return after_name != nullptr &&
         std::sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %u", &flags) == 1 &&
         (flags & kForkedWithoutExec) != 0;
}

// Works out a thread's count: at its first call, and again after ours or the host's has changed.
[[gnu::cold]] void settle(Team& team, unsigned generation) {
  const int hosts = openmp.count();
  const int asked = asked_count;
  // Both of these calls set OpenMP's count. Make them now, or libtorch would make the first in the
  // middle of an operator.
  const int usual = at::get_num_threads();
  if (asked != 0 && team.settled_in != generation) at::init_num_threads();
  if (host_uses_libtorch()) {
    team.own_count = 0;
  } else {
    openmp.set_count(hosts);
    team.own_count = asked != 0 ? asked : usual != hosts ? usual : 0;
  }
  team.is_alone = is_alone();
  if (team.is_alone) team.own_count = 1;
  team.hosts_count = openmp.count();
  team.settled_in = generation;
  team.follows_host_in = team.own_count == 0 ? generation : 0;
}

}  // namespace

bool use_our_team(Team& team) {
  if (team.is_ours) return false;
  const unsigned generation = team_generation.load(std::memory_order_acquire);
  if (team.settled_in != generation || team.hosts_count != openmp.count()) [[unlikely]]
    settle(team, generation);
  if (team.is_alone) [[unlikely]] {
    team.hosts_mkl_count = openmp.set_mkl_count(1);
  } else if (team.own_count == 0 || team.own_count == team.hosts_count) {
    return false;
  }
  openmp.set_count(team.own_count);
  return team.is_ours = true;
}

bool use_hosts_team(Team& team) {
  if (!team.is_ours) return false;
  team.is_ours = false;
  openmp.set_count(team.hosts_count);
  if (team.is_alone) [[unlikely]]
    openmp.set_mkl_count(team.hosts_mkl_count);
  return true;
}

void set_thread_count(int count) {
  use_hosts_team(this_thread.team);
  const int hosts = openmp.count();
  at::set_num_threads(count);
  if (!host_uses_libtorch()) openmp.set_count(hosts);
  asked_count = count;
  ++team_generation;
  if (count > 1 && is_alone()) {
    TORCH_WARN("set_num_threads: the thread that was forked runs operators alone, since OpenMP's ",
               "workers do not survive a fork; threads that are started later use the count");
  }
}

void watch_for_forks() {
  first_thread_is_alone = host_has_openmp() && is_a_forked_child();
  pthread_atfork(nullptr, nullptr, [] {
    first_thread_is_alone = true;
    this_thread.team.follows_host_in = 0;
    if (!this_thread.team.is_ours) this_thread.team.hosts_count = 0;
  });
}

void run_with_whole_team(const std::function<void()>& work) {
  if (!this_thread.team.is_alone) return work();
  std::async(std::launch::async, work).get();
}

}  // namespace tensorx
