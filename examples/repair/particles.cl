// The host defines GROUP_SIZE and DAMPING, and the header is lost.
#include "particle.h"

kernel void advance(global Particle* particles, const real step) {
  global Particle* own = particles + get_global_id(0);
  own->speed = own->speed * DAMPING;
  own->place += own->speed * step;
}

kernel void total_mass(global const Particle* particles, global real* totals) {
  local real masses[GROUP_SIZE];
  masses[get_local_id(0)] = particles[get_global_id(0)].mass;
  barrier(CLK_LOCAL_MEM_FENCE);
  real total = 0;
  for (int i = 0; i < GROUP_SIZE; i++) total += masses[i];
  totals[get_group_id(0)] = total;
}
