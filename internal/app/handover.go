package app

import "github.com/belay-aws/belay/internal/cloud"

func (a *App) addHandover(*cloud.Clients) {}
