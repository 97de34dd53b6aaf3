// The number of threads that our operators use. OpenMP keeps one count for each thread, which the
// host's own parallel regions follow too, so ours is in place only for the length of a call.
#pragma once

#include <atomic>
#include <functional>

#include "thread_state.h"

namespace tensorx {

// Rises when every thread must work out its count anew.
inline constinit std::atomic<unsigned> team_generation{1};

// Both tell whether they changed the count.
bool use_our_team(Team& team);
bool use_hosts_team(Team& team);

class OurTeam {
 public:
  explicit OurTeam(Team& team)
      : team_(team),
        swapped_(team.follows_host_in != team_generation.load(std::memory_order_relaxed) &&
                 use_our_team(team)) {}
  OurTeam(const OurTeam&) = delete;
  OurTeam& operator=(const OurTeam&) = delete;
  ~OurTeam() {
    if (swapped_) use_hosts_team(team_);
  }

 private:
  Team& team_;
  bool swapped_;
};

// Undoes OurTeam for a while.
class HostsTeam {
 public:
  HostsTeam() : swapped_(use_hosts_team(this_thread.team)) {}
  HostsTeam(const HostsTeam&) = delete;
  HostsTeam& operator=(const HostsTeam&) = delete;
  ~HostsTeam() {
    if (swapped_) use_our_team(this_thread.team);
  }

 private:
  bool swapped_;
};

void set_thread_count(int count);

// Call this once, as the backend loads.
void watch_for_forks();

// Runs code that asks OpenMP for a fixed number of threads. The thread that survived a fork would
// wait for workers that no longer exist, so it hands the work to a new thread.
void run_with_whole_team(const std::function<void()>& work);

}  // namespace tensorx
