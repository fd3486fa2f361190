package main

// minute returns the time so many minutes into 2026.
func minute(n int64) *int64 { return new(1_767_225_600_000 + 60_000*n) }

// sample is what the command joins when it has no flags.
func sample() rows {
	return rows{
		orders: []Order{
			{"o1", "c1", "EUR", minute(10)}, {"o2", "c2", "GBP", minute(12)}, {"o3", "c1", "EUR", minute(20)},
			{"o4", "c3", "JPY", minute(31)}, {"o5", "c2", "EUR", minute(40)},
		},
		payments: []Payment{
			{"p1", "o1", minute(11)}, {"p2", "o1", minute(13)}, {"p3", "o2", minute(27)}, // the last just in time
			{"p4", "o4", minute(33)}, {"p5", "o3", minute(36)}, // the last too late
		},
		customers: []Customer{
			{ID: "c1", Name: "Corner Shop"}, {ID: "c2", Name: "Bakery"}, {ID: "c3", Name: "Kiosk"},
			{ID: "c3", Deleted: true},
		},
		rates: []Rate{{"EUR", 108, minute(0)}, {"GBP", 127, minute(5)}, {"EUR", 109, minute(11)}},
	}
}
