/* An OpenCL loader that is linked to the real one, and gives every device the same PCI address. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

#define CL_DEVICE_PCI_BUS_INFO_KHR 0x410f

typedef int32_t Query(void *device, uint32_t name, size_t room, void *value, size_t *size);

int32_t clGetDeviceInfo(void *device, uint32_t name, size_t room, void *value, size_t *size) {
    static const uint32_t address[4] = {1, 0x3b, 0, 0};
    if (name != CL_DEVICE_PCI_BUS_INFO_KHR) {
        Query *real = (Query *)dlsym(RTLD_NEXT, "clGetDeviceInfo");
        return real(device, name, room, value, size);
    }
    if (value && room >= sizeof address) memcpy(value, address, sizeof address);
    if (size) *size = sizeof address;
    return 0;
}
