package app

import "github.com/belay-aws/belay/internal/cloud"

func (a *App) addRouting(*cloud.Clients) {}
