/* The floor for any launcher: nothing but calls of cuLaunchKernel. */
typedef int (*Launch)(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**,
                      void**);

int launch_loop(Launch launch, void* kernel, unsigned threads, float a, void* x, void* y, int count) {
  void* params[] = {&a, &x, &y};
  int failure = 0;
  for (int done = 0; done < count && failure == 0; ++done) {
    failure = launch(kernel, 1, 1, 1, threads, 1, 1, 0, 0, params, 0);
  }
  return failure;
}
