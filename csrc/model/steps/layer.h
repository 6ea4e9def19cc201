// Runs a qs_layer. The items are the layer's.
void qs_layer_step(const void *parameters, const qs_work *work);
