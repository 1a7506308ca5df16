def has_visible_nvidia_gpu():
    return False
