// The version of the SDK that 32blit.hpp stands in for. A test may ask for an older one.
#pragma once

#define BLIT_API_VERSION_MAJOR 0
#ifndef BLIT_API_VERSION_MINOR
#define BLIT_API_VERSION_MINOR 5
#endif
