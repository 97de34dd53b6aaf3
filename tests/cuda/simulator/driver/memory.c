/* Allocations. A device address is an unreadable mapping whose bytes live elsewhere, so host code
 * that dereferences one crashes, as it would with a real GPU. */
#include <string.h>
#include <sys/mman.h>

#include "internal.h"

enum { FRESH_BYTE = 0xcd }; /* not zero, so a read of unwritten memory shows */

struct allocation {
  struct allocation *next;
  enum memory_kind kind;
  int device;
  CUdeviceptr address;
  size_t size;
  unsigned char *bytes;
};

static struct allocation *allocations;
static size_t used[GPU_COUNT], used_by_others[GPU_COUNT];

static size_t available_on(int device) {
  size_t total = machine_gpu(device).memory, taken = used[device] + used_by_others[device];
  return taken < total ? total - taken : 0;
}

CUresult reserve_memory(int device, size_t bytes) {
  if (bytes > available_on(device)) return CUDA_ERROR_OUT_OF_MEMORY;
  used[device] += bytes;
  return CUDA_SUCCESS;
}

void simulator_occupy(int device, size_t bytes) {
  LOCK();
  if (check_device(device)) abort();
  used_by_others[device] = bytes;
}

/* The link to the allocation that holds `address`, or the NULL one that ends the list. */
static struct allocation **link_to(CUdeviceptr address) {
  struct allocation **link = &allocations;
  while (*link && address - (*link)->address >= (*link)->size) link = &(*link)->next;
  return link;
}

CUresult find_span(CUdeviceptr address, size_t bytes, struct span *span) {
  struct allocation *found = *link_to(address);
  if (!found) {
    *span = (struct span){PAGEABLE, (unsigned char *)address};
    return address ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  }
  size_t offset = address - found->address;
  if (bytes > found->size - offset) return CUDA_ERROR_INVALID_VALUE;
  *span = (struct span){found->kind, found->bytes + offset};
  return CUDA_SUCCESS;
}

static void *map(size_t size, int protection) {
  void *pages = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) abort();
  return pages;
}

/* `*address` is an input for REGISTERED memory and an output for the other kinds. */
static CUresult allocate(enum memory_kind kind, size_t size, CUdeviceptr *address) {
  ENTER_HEALTHY();
  TRY(check_unsafe_call());
  int device;
  TRY(current_device(&device));
  if (size == 0) return CUDA_ERROR_INVALID_VALUE;
  if (kind == DEVICE) TRY(reserve_memory(device, size));
  if (size > 1024 * MIB) return CUDA_ERROR_OUT_OF_MEMORY;

  unsigned char *bytes;
  if (kind == REGISTERED) {
    bytes = (unsigned char *)*address;
  } else {
    bytes = memset(map(size, PROT_READ | PROT_WRITE), FRESH_BYTE, size);
    *address = (CUdeviceptr)(kind == DEVICE ? map(size, PROT_NONE) : bytes);
  }
  struct allocation *allocation = malloc(sizeof *allocation);
  if (!allocation) abort();
  *allocation = (struct allocation){allocations, kind, device, *address, size, bytes};
  allocations = allocation;
  log_line("%s device=%d address=%zu bytes=%zu", kind >= MANAGED ? "allocate" : "pin", device,
           *address, size);
  return CUDA_SUCCESS;
}

static CUresult deallocate(enum memory_kind kind, CUdeviceptr address) {
  ENTER_HEALTHY();
  TRY(check_unsafe_call());
  struct allocation **link = link_to(address), *found = *link;
  if (!found || found->address != address) return CUDA_ERROR_INVALID_VALUE;
  if (kind != (found->kind == MANAGED ? DEVICE : found->kind)) return CUDA_ERROR_INVALID_VALUE;
  *link = found->next;

  /* Pending copies on any device may point into it. */
  for (int device = 0; device < GPU_COUNT; device++) drain_device(device);
  log_line("%s device=%d address=%zu", kind == DEVICE ? "free" : "unpin", found->device, address);
  if (found->kind != REGISTERED) munmap(found->bytes, found->size);
  if (found->kind == DEVICE) {
    munmap((void *)address, found->size);
    used[found->device] -= found->size;
  }
  free(found);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
  return allocate(DEVICE, bytes, address);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
  (void)flags;
  return allocate(MANAGED, bytes, address);
}

CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
  (void)flags;
  CUdeviceptr number;
  TRY(allocate(PINNED, bytes, &number));
  *address = (void *)number;
  return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *address, size_t bytes, unsigned flags) {
  (void)flags;
  CUdeviceptr number = (CUdeviceptr)address;
  return allocate(REGISTERED, bytes, &number);
}

CUresult cuMemFree_v2(CUdeviceptr address) { return deallocate(DEVICE, address); }

CUresult cuMemFreeHost(void *address) { return deallocate(PINNED, (CUdeviceptr)address); }

CUresult cuMemHostUnregister(void *address) { return deallocate(REGISTERED, (CUdeviceptr)address); }

CUresult cuMemGetInfo_v2(size_t *available, size_t *total) {
  ENTER_HEALTHY();
  int device;
  TRY(current_device(&device));
  *available = available_on(device);
  *total = machine_gpu(device).memory;
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, const int *attributes, void **values,
                                CUdeviceptr address) {
  ENTER();
  struct allocation *found = *link_to(address);
  for (unsigned i = 0; i < count; i++) {
    int *value = values[i];
    switch (attributes[i]) {
      case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *value = 0;
        if (found) *value = found->kind >= MANAGED ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
        break;
      case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *value = found && found->kind == MANAGED;
        break;
      case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *value = found ? found->device : -2;
        break;
      default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
  }
  return CUDA_SUCCESS;
}
