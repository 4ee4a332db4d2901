// Runs a Python kernel from C++, on the GPU if there is one.
#include <cudapy/cudapy.hpp>
#include <iostream>
#include <numeric>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: heat path/to/heat.py\n";
    return 2;
  }
  try {
    const cudapy::Kernel step = cudapy::Module::from_file(argv[1]).kernel("step");

    std::vector<double> ring(1000);
    ring[500] = 1024;
    cudapy::Array<double> now(ring);
    cudapy::Array<double> next(ring.size());
    for (int round = 0; round < 5; ++round) {
      step(now.size())(now, next);
      std::swap(now, next);
    }

    ring = now.to_vector();
    std::cout << "on " << now.device().name() << ": peak " << ring[500] << ", total "
              << std::accumulate(ring.begin(), ring.end(), 0.0) << '\n';
  } catch (const cudapy::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
