#pragma once

/*
 * A free TCP port for the ranks to meet on, or 0. No other run on this host gets it while this
 * process lives. stint does not open the port itself.
 */
int port_reserve(void);
