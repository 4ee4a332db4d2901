/* A stand-in for NVIDIA's driver. Its memory is the host's, its copies happen at once, and it runs no kernels.
 * It refuses a call without a context, or on a stream of another GPU or one that was destroyed.
 *
 * FAKE_CUDA_GPUS lists the GPUs' compute capabilities, and FAKE_CUDA_VERSION gives the driver's version.
 * Tests steer it through the names that begin with `fake_`. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, INVALID_CONTEXT = 201 };
enum { INVALID_HANDLE = 400, NOT_READY = 600, MAX_GPUS = 8, MAX_NAMES = 128, HOST = 1, DEVICE = 2 };
enum { ALREADY_REGISTERED = 712, NOT_REGISTERED = 713 };
static const size_t capacity = (size_t)256 << 20;

typedef struct {
  int capability;
  size_t used;
  int resets;
} Gpu;

typedef struct {
  Gpu* gpu; /* Null once it is destroyed. */
  int capturing;
} Stream;

typedef struct {
  Gpu* gpu;
  double milliseconds;
} Event;

typedef struct Block {
  char* data;
  size_t bytes;
  Gpu* gpu;
  unsigned type;
  struct Block* next;
} Block;

typedef struct {
  const char* name;
  long calls;
  int failure;
} Entry;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Gpu gpus[MAX_GPUS];
static int gpu_count;
static _Thread_local Gpu* current;
static Block* blocks;
static Entry entries[MAX_NAMES];

/* While it is set, no work ever ends. */
int fake_busy;
/* The time that events record. */
double fake_milliseconds;
/* Stands for the kernel. `geometry` is the grid, the block and the shared bytes. */
void (*fake_kernel)(int gpu, void* stream, const unsigned* geometry, void** params);

static Entry* entry_of(const char* name) {
  pthread_mutex_lock(&mutex);
  Entry* entry = entries;
  while (entry->name != NULL && strcmp(entry->name, name) != 0) {
    ++entry;
  }
  if (entry->name == NULL) {
    entry->name = strdup(name);
  }
  pthread_mutex_unlock(&mutex);
  return entry;
}

long fake_calls(const char* name) { return entry_of(name)->calls; }
/* Makes the function give `code` from now on; 0 mends it. */
void fake_fail(const char* name, int code) { entry_of(name)->failure = code; }
/* As another library's reset of the primary context, which it then starts again. */
void fake_reset(int gpu) { ++gpus[gpu].resets; }
long fake_used(int gpu) { return (long)gpus[gpu].used; }

long fake_total_calls(void) {
  long total = 0;
  for (const Entry* entry = entries; entry->name != NULL; ++entry) {
    total += entry->calls;
  }
  return total;
}

static int enter(const char* name) {
  Entry* entry = entry_of(name);
  __atomic_fetch_add(&entry->calls, 1, __ATOMIC_RELAXED);
  return entry->failure;
}

static int enter_on(const char* name, const Stream* stream) {
  const int failure = enter(name);
  if (failure != OK || current == NULL) {
    return failure != OK ? failure : INVALID_CONTEXT;
  }
  return (uintptr_t)stream > 2 && stream->gpu != current ? INVALID_HANDLE : OK;
}

/* Each runs its last argument and succeeds, unless the call is to fail. */
#define RUN(result, ...)          \
  {                               \
    const int failure = (result); \
    if (failure == OK) {          \
      __VA_ARGS__;                \
    }                             \
    return failure;               \
  }
#define ANYWHERE(...) RUN(enter(__func__), __VA_ARGS__)
#define ON(stream, ...) RUN(enter_on(__func__, stream), __VA_ARGS__)
#define IN_CONTEXT(...) ON(NULL, __VA_ARGS__)

static int start(void) {
  const char* list = getenv("FAKE_CUDA_GPUS");
  for (char* rest = (char*)(list != NULL ? list : "90"); *rest != '\0' && gpu_count < MAX_GPUS;) {
    gpus[gpu_count++].capability = (int)strtol(rest, &rest, 10);
  }
  return gpu_count > 0 ? OK : NO_DEVICE;
}

static int device_attribute(int name, int gpu) {
  switch (name) {
    case 16: /* Multiprocessors. */
      return 4;
    case 39: /* Threads on each. */
      return 2048;
    case 75:
      return gpus[gpu].capability / 10;
    case 76:
      return gpus[gpu].capability % 10;
    case 97: /* Shared bytes for a block. */
      return gpus[gpu].capability == 90 ? 227 * 1024 : 100 * 1024;
    default:
      return 1;
  }
}

static int allocate(void** out, size_t bytes, unsigned type) {
  pthread_mutex_lock(&mutex);
  const int fits = type == HOST || current->used + bytes <= capacity;
  if (fits) {
    Block* block = malloc(sizeof *block);
    *block = (Block){aligned_alloc(256, (bytes + 255) / 256 * 256), bytes, current, type, blocks};
    blocks = block;
    current->used += type == DEVICE ? bytes : 0;
    *out = block->data;
  }
  pthread_mutex_unlock(&mutex);
  return fits ? OK : OUT_OF_MEMORY;
}

static Block** find_block(const char* address) {
  Block** link = &blocks;
  while (*link != NULL && (address < (*link)->data || address >= (*link)->data + (*link)->bytes)) {
    link = &(*link)->next;
  }
  return link;
}

static void release(void* data) {
  pthread_mutex_lock(&mutex);
  Block** link = find_block(data);
  Block* block = *link;
  *link = block->next;
  block->gpu->used -= block->type == DEVICE ? block->bytes : 0;
  free(block->data);
  free(block);
  pthread_mutex_unlock(&mutex);
}

/* Registered memory is a block that is the caller's to free. */
static int register_host(char* data, size_t bytes) {
  pthread_mutex_lock(&mutex);
  int overlaps = 0;
  for (const Block* block = blocks; block != NULL; block = block->next) {
    overlaps |= data < block->data + block->bytes && block->data < data + bytes;
  }
  if (!overlaps) {
    Block* block = malloc(sizeof *block);
    *block = (Block){data, bytes, current, HOST, blocks};
    blocks = block;
  }
  pthread_mutex_unlock(&mutex);
  return overlaps ? ALREADY_REGISTERED : OK;
}

static int unregister_host(const char* data) {
  pthread_mutex_lock(&mutex);
  Block** link = find_block(data);
  Block* block = *link;
  const int is_start = block != NULL && block->data == data;
  if (is_start) {
    *link = block->next;
    free(block);
  }
  pthread_mutex_unlock(&mutex);
  return is_start ? OK : NOT_REGISTERED;
}

static int device_pointer(void** out, char* data) {
  pthread_mutex_lock(&mutex);
  const int is_mapped = *find_block(data) != NULL;
  pthread_mutex_unlock(&mutex);
  *out = data;
  return is_mapped ? OK : INVALID_VALUE;
}

static void describe_pointer(const char* address, unsigned* type, int* ordinal) {
  pthread_mutex_lock(&mutex);
  const Block* block = *find_block(address);
  *type = block != NULL ? block->type : 0;
  *ordinal = block != NULL ? (int)(block->gpu - gpus) : -2;
  pthread_mutex_unlock(&mutex);
}

static void fill(char* data, const void* pattern, size_t width, size_t count) {
  for (size_t at = 0; at < count; ++at) {
    memcpy(data + at * width, pattern, width);
  }
}

static Stream* new_stream(void) {
  Stream* stream = calloc(1, sizeof *stream);
  stream->gpu = current;
  return stream;
}

static Event* new_event(void) {
  Event* event = calloc(1, sizeof *event);
  event->gpu = current;
  return event;
}

static int identify(const Gpu* gpu, unsigned long long* id) {
  if (gpu == NULL) {
    return INVALID_CONTEXT;
  }
  *id = 1 + (gpu - gpus) + MAX_GPUS * gpu->resets;
  return OK;
}

static int is_capturing(const Stream* stream) { return (uintptr_t)stream > 2 && stream->capturing; }

static void run_kernel(Stream* stream, const unsigned* geometry, void** params) {
  if (fake_kernel != NULL && !is_capturing(stream)) {
    fake_kernel((int)(current - gpus), stream, geometry, params);
  }
}

static const char* error_name(int code) {
  static _Thread_local char name[32];
  snprintf(name, sizeof name, "FAKE_ERROR_%d", code);
  return name;
}

/* What has been tied to the one graph that another library may capture. */
static struct {
  void* object;
  void (*destroy)(void*);
} tied[64];
static int tied_count;

void fake_destroy_graph(void) {
  for (; tied_count > 0; --tied_count) {
    tied[tied_count - 1].destroy(tied[tied_count - 1].object);
  }
}

/* A chain of kernels, each with its first parameter. It is its own executable, and is never freed. */
typedef struct {
  void* function;
  unsigned geometry[7];
  void** params;
} NodeParams;

typedef struct Node {
  struct Node* next;
  unsigned geometry[7];
  uint64_t first;
} Node;

static void set_node(Node* node, const NodeParams* given) {
  memcpy(node->geometry, given->geometry, sizeof node->geometry);
  memcpy(&node->first, given->params[0], sizeof node->first);
}

static Node* add_node(Node* last, const NodeParams* given) {
  set_node(last->next = calloc(1, sizeof(Node)), given);
  return last->next;
}

static void run_chain(Node* head, Stream* stream) {
  for (Node* node = head->next; node != NULL; node = node->next) {
    run_kernel(stream, node->geometry, (void*[]){&node->first});
  }
}

/* The table below reads best with a function to a line. */
/* clang-format off */
#define TOKEN ((void*)gpus)
#define LAUNCH void* f, unsigned x, unsigned y, unsigned z, unsigned bx, unsigned by, unsigned bz, unsigned shared
#define GEOMETRY (const unsigned[]){x, y, z, bx, by, bz, shared}

int cuDriverGetVersion(int* out) ANYWHERE(*out = getenv("FAKE_CUDA_VERSION") ? atoi(getenv("FAKE_CUDA_VERSION")) : 13000)
int cuInit(void) ANYWHERE(return start())
int cuGetErrorName(int code, const char** out) ANYWHERE(*out = error_name(code))
int cuGetErrorString(int code, const char** out) ANYWHERE(*out = "a planted failure")
int cuDeviceGetCount(int* out) ANYWHERE(*out = gpu_count)
int cuDeviceGet(int* out, int ordinal) ANYWHERE(*out = ordinal)
int cuDeviceGetName(char* out, int size, int gpu) ANYWHERE(snprintf(out, size, "Fake GPU %d", gpu))
int cuDeviceGetUuid_v2(char* out, int gpu) ANYWHERE(memset(out, 0xA0 + gpu, 16))
int cuProfilerStart(void) IN_CONTEXT()
int cuProfilerStop(void) IN_CONTEXT()
int cuDeviceTotalMem_v2(size_t* out) ANYWHERE(*out = capacity)
int cuDeviceGetAttribute(int* out, int name, int gpu) ANYWHERE(*out = device_attribute(name, gpu))
int cuDevicePrimaryCtxRetain(Gpu** out, int gpu) ANYWHERE(*out = &gpus[gpu])
int cuCtxGetCurrent(Gpu** out) ANYWHERE(*out = current)
int cuCtxGetId(Gpu* gpu, unsigned long long* out) ANYWHERE(return identify(gpu != NULL ? gpu : current, out))
int cuCtxSetCurrent(Gpu* gpu) ANYWHERE(current = gpu)
int cuThreadExchangeStreamCaptureMode(void) ANYWHERE()
int cuPointerGetAttributes(unsigned n, int* names, void** out, char* at) ANYWHERE(describe_pointer(at, out[0], out[1]))
int cuCtxGetLimit(size_t* out) IN_CONTEXT(*out = 1024)
int cuCtxSetLimit(int limit, size_t bytes) IN_CONTEXT(return bytes <= 512 * 1024 ? OK : INVALID_VALUE)
int cuCtxSynchronize(void) IN_CONTEXT()

int cuMemAlloc_v2(void** out, size_t bytes) IN_CONTEXT(return allocate(out, bytes, DEVICE))
int cuMemAllocFromPoolAsync(void** out, size_t bytes, void* pool, Stream* s) ON(s, return allocate(out, bytes, DEVICE))
int cuMemHostAlloc(void** out, size_t bytes) IN_CONTEXT(return allocate(out, bytes, HOST))
int cuMemAllocManaged(void** out, size_t bytes, unsigned flags) IN_CONTEXT(return bytes > 0 && flags == 1 ? allocate(out, bytes, DEVICE) : INVALID_VALUE)
int cuMemHostRegister_v2(void* data, size_t bytes) IN_CONTEXT(return register_host(data, bytes))
int cuMemHostUnregister(void* data) IN_CONTEXT(return unregister_host(data))
int cuMemHostGetDevicePointer_v2(void** out, void* data) IN_CONTEXT(return device_pointer(out, data))
int cuMemFree_v2(void* data) IN_CONTEXT(release(data))
int cuMemFreeAsync(void* data, Stream* s) ON(s, release(data))
int cuMemFreeHost(void* data) IN_CONTEXT(release(data))
int cuMemGetInfo_v2(size_t* spare, size_t* total) IN_CONTEXT(*spare = capacity - current->used, *total = capacity)
int cuMemPoolCreate(void** out) IN_CONTEXT(*out = TOKEN)
int cuMemPoolSetAttribute(void) IN_CONTEXT()
int cuMemPoolTrimTo(void) IN_CONTEXT()
int cuMemcpyDtoDAsync_v2(void* to, void* from, size_t n, Stream* s) ON(s, memcpy(to, from, n))
int cuMemcpyDtoHAsync_v2(void* to, void* from, size_t n, Stream* s) ON(s, memcpy(to, from, n))
int cuMemcpyHtoDAsync_v2(void* to, void* from, size_t n, Stream* s) ON(s, memcpy(to, from, n))
int cuMemcpyPeerAsync(void* to, Gpu* a, void* from, Gpu* b, size_t n, Stream* s) ON(s, memcpy(to, from, n))
int cuMemsetD8Async(char* to, uint8_t value, size_t n, Stream* s) ON(s, memset(to, value, n))
int cuMemsetD16Async(char* to, uint16_t value, size_t n, Stream* s) ON(s, fill(to, &value, 2, n))
int cuMemsetD32Async(char* to, uint32_t value, size_t n, Stream* s) ON(s, fill(to, &value, 4, n))

int cuStreamCreate(Stream** out) IN_CONTEXT(*out = new_stream())
int cuStreamDestroy_v2(Stream* s) ON(s, s->gpu = NULL)
int cuStreamQuery(Stream* s) ON(s, return fake_busy ? NOT_READY : OK)
int cuStreamSynchronize(Stream* s) ON(s, )
int cuStreamWaitEvent(Stream* s) ON(s, )
int cuEventCreate(Event** out) IN_CONTEXT(*out = new_event())
int cuEventDestroy_v2(void) IN_CONTEXT()
int cuEventRecord(Event* e, Stream* s) ON(s, e->milliseconds = fake_milliseconds; return e->gpu == current ? OK : INVALID_HANDLE)
int cuEventQuery(void) IN_CONTEXT(return fake_busy ? NOT_READY : OK)
int cuEventSynchronize(void) IN_CONTEXT()
int cuEventElapsedTime(float* out, Event* from, Event* to) IN_CONTEXT(*out = to->milliseconds - from->milliseconds)

int cuStreamBeginCapture_v2(Stream* s) ON(s, s->capturing = 1)
int cuStreamEndCapture(Stream* s, void** out) ON(s, s->capturing = 0, *out = TOKEN)
int cuStreamIsCapturing(Stream* s, int* out) ON(s, *out = is_capturing(s))
int cuStreamGetCaptureInfo_v2(Stream* s, int* out, void* id, void** graph) ON(s, *out = is_capturing(s), *graph = TOKEN)
int cuStreamUpdateCaptureDependencies(Stream* s) ON(s, )
int cuGraphCreate(Node** out) IN_CONTEXT(*out = calloc(1, sizeof(Node)))
int cuGraphAddKernelNode_v2(Node** out, Node* graph, Node** last, size_t count, NodeParams* given) IN_CONTEXT(*out = add_node(count ? *last : graph, given))
int cuGraphExecKernelNodeSetParams_v2(void* graph, Node* node, NodeParams* given) IN_CONTEXT(set_node(node, given))
int cuGraphInstantiateWithFlags(void** out, void* graph) IN_CONTEXT(*out = graph)
int cuGraphLaunch(void* graph, Stream* s) ON(s, if (graph != TOKEN) run_chain(graph, s))
int cuGraphAddChildGraphNode(void) IN_CONTEXT()
int cuGraphDestroy(void) IN_CONTEXT()
int cuGraphExecDestroy(void) IN_CONTEXT()
int cuGraphRetainUserObject(void) IN_CONTEXT(++tied_count)
int cuUserObjectCreate(void** out, void* object, void (*destroy)(void*)) IN_CONTEXT(tied[tied_count].object = object, tied[tied_count].destroy = destroy)

int cuModuleLoadData(void** out) IN_CONTEXT(*out = TOKEN)
int cuModuleLoadDataEx(void** out) IN_CONTEXT(*out = TOKEN)
int cuModuleUnload(void) IN_CONTEXT()
int cuModuleGetFunction(void** out) IN_CONTEXT(*out = TOKEN)
int cuFuncGetAttribute(int* out, int name) IN_CONTEXT(*out = name == 0 ? 1024 : name == 4 ? 32 : 0)
int cuFuncSetAttribute(void) IN_CONTEXT()
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* out) IN_CONTEXT(*out = 2)
int cuLaunchKernel(LAUNCH, Stream* s, void** params) ON(s, run_kernel(s, GEOMETRY, params))
int cuLaunchCooperativeKernel(LAUNCH, Stream* s, void** params) ON(s, run_kernel(s, GEOMETRY, params))
