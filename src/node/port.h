#pragma once

/*
 * The first of two free TCP ports for the ranks to meet on, or 0. No other run on this host gets
 * them until this process ends or asks again. stint does not open them itself.
 */
int port_reserve(void);
