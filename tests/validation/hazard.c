// Records two writes to one buffer with no barrier between them. scripts/test expects the validation layer
// to report this: a layer that is silent because it is off would otherwise pass for a clean run.
#include <vulkan/vulkan.h>

#define REQUIRE(call) \
    if ((call) < VK_SUCCESS) return 1

int main(void) {
    VkInstance instance;
    VkInstanceCreateInfo instance_info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    REQUIRE(vkCreateInstance(&instance_info, NULL, &instance));
    VkPhysicalDevice adapter;
    REQUIRE(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &adapter));

    VkDevice device;
    VkDeviceQueueCreateInfo queue_info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo device_info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue_info};
    REQUIRE(vkCreateDevice(adapter, &device_info, NULL, &device));

    VkBuffer buffer;
    VkBufferCreateInfo buffer_info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = 4, .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    REQUIRE(vkCreateBuffer(device, &buffer_info, NULL, &buffer));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    VkDeviceMemory memory;
    VkMemoryAllocateInfo memory_info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                        .allocationSize = needs.size,
                                        .memoryTypeIndex = __builtin_ctz(needs.memoryTypeBits)};
    REQUIRE(vkAllocateMemory(device, &memory_info, NULL, &memory));
    REQUIRE(vkBindBufferMemory(device, buffer, memory, 0));

    VkCommandPool pool;
    VkCommandPoolCreateInfo pool_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    REQUIRE(vkCreateCommandPool(device, &pool_info, NULL, &pool));
    VkCommandBuffer commands;
    VkCommandBufferAllocateInfo commands_info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1};
    REQUIRE(vkAllocateCommandBuffers(device, &commands_info, &commands));
    VkCommandBufferBeginInfo begin_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    REQUIRE(vkBeginCommandBuffer(commands, &begin_info));
    vkCmdFillBuffer(commands, buffer, 0, 4, 1);
    vkCmdFillBuffer(commands, buffer, 0, 4, 2);
    return 0;
}
