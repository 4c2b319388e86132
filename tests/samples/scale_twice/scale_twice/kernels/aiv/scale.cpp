extern "C" __aicore__ void kernel_entry(__gm__ int64_t* args) {
    __gm__ ChipTensor* t0 = reinterpret_cast<__gm__ ChipTensor*>(args[0]);
    __gm__ float* src = reinterpret_cast<__gm__ float*>(t0->buffer.addr) + t0->start_offset;
    __gm__ ChipTensor* t1 = reinterpret_cast<__gm__ ChipTensor*>(args[1]);
    __gm__ float* dst = reinterpret_cast<__gm__ float*>(t1->buffer.addr) + t1->start_offset;
    union { uint64_t bits; float number; } slot2;
    slot2.bits = args[2];
    float factor = slot2.number;
    scale(src, dst, factor);
}
