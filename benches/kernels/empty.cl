// Does nothing, so that a launch costs only its overhead.
__kernel void empty(void)
{
}
