// out = x * 2 * factor. Each band of 8 rows takes two tasks, with an intermediate tensor between them.
extern "C" void aicpu_orchestration_entry(const ChipTaskArgs& given) {
    const ChipTensor& ext_x = given.tensor(0).ref();
    const ChipTensor& ext_out = given.tensor(1).ref();
    float factor = from_u64<float>(given.scalar(0));
    uint32_t band[2] = {8, 64};

    for (uint32_t row = 0; row < ext_x.shapes[0]; row += 8) {
        PTO2_SCOPE() {
            uint32_t corner[2] = {row, 0};
            TensorCreateInfo wanted(band, 2, DataType::FLOAT32);
            TaskOutputTensors made = alloc_tensors(wanted);
            const ChipTensor& doubled = made.get_ref(0);
            ChipTensor source = ext_x.view(band, corner);
            ChipTensor target = ext_out.view(band, corner);

            CoreTaskArgs first;
            first.add_input(source);
            first.add_output(doubled);
            first.add_scalar(to_u64(2.0f));
            rt_submit_aiv_task(0, first);

            CoreTaskArgs second;
            second.add_input(doubled);
            second.add_output(target);
            second.add_scalar(to_u64(factor));
            rt_submit_aiv_task(0, second);
        }
    }
}
